//! Reads the function's signature, and refuses what cannot be called later.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Error, FnArg, Ident, ItemFn, Pat, PatType, Result, ReturnType, Type};

const MAX_PARAMETERS: usize = 12;

pub(crate) struct Signature {
    /// The type of the leading `JobContext` parameter.
    pub context: Option<Type>,
    pub parameters: Vec<Parameter>,
    pub returns: Type,
}

pub(crate) struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub serde: Vec<Attribute>,
}

impl Signature {
    pub fn read(function: &ItemFn) -> Result<Self> {
        let written = &function.sig;
        if !written.generics.params.is_empty() {
            return Err(Error::new_spanned(&written.generics, GENERIC));
        }
        let mut signature =
            Self { context: None, parameters: Vec::new(), returns: returns(&written.output)? };
        for (position, input) in written.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                let message = "a method cannot be called later; make it a free function, and get \
                               shared values from `ctx.state()`";
                return Err(Error::new_spanned(input, message));
            };
            if !is_context(&input.ty) {
                signature.parameters.push(Parameter::read(input)?);
            } else if position == 0 && matches!(*input.ty, Type::Path(_)) {
                signature.context = Some((*input.ty).clone());
            } else {
                let message = "take the context first and by value: `ctx: JobContext`";
                return Err(Error::new_spanned(input, message));
            }
        }
        if let Some(extra) = signature.parameters.get(MAX_PARAMETERS) {
            let message = format!("more than {MAX_PARAMETERS} parameters; group some in a struct");
            return Err(Error::new_spanned(&extra.name, message));
        }
        Ok(signature)
    }
}

const GENERIC: &str = "a generic function cannot be registered under one name; use concrete types, \
                       or wrap it in one #[afterward::func] for each type";

impl Parameter {
    fn read(input: &PatType) -> Result<Self> {
        let Pat::Ident(pattern) = &*input.pat else {
            let message = "arguments are stored by name; give this parameter a plain name, and \
                           take it apart in the body";
            return Err(Error::new_spanned(&input.pat, message));
        };
        if let Some(span) = find(input.ty.to_token_stream(), &is_borrow) {
            let message = "a call outlives its caller, so it cannot borrow; take an owned value, \
                           such as `String` for `&str` or `Vec<T>` for `&[T]`";
            return Err(Error::new(span, message));
        }
        if let Some(span) = find(input.ty.to_token_stream(), &is_impl) {
            return Err(Error::new(span, GENERIC));
        }
        Ok(Self {
            name: pattern.ident.clone(),
            ty: (*input.ty).clone(),
            serde: input.attrs.iter().filter(|attribute| is_serde(attribute)).cloned().collect(),
        })
    }
}

/// The compiler accepts serde's attributes only on the stored struct, where they have moved.
pub(crate) fn strip_serde_attributes(function: &mut ItemFn) {
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attribute| !is_serde(attribute));
        }
    }
}

fn returns(output: &ReturnType) -> Result<Type> {
    let ReturnType::Type(_, ty) = output else { return Ok(syn::parse_quote!(())) };
    match find(ty.to_token_stream(), &is_impl) {
        Some(span) => Err(Error::new(span, "name the return type: `()` or `Result<T, E>`")),
        None => Ok((**ty).clone()),
    }
}

fn is_context(ty: &Type) -> bool {
    match ty {
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == "JobContext"),
        Type::Reference(reference) => is_context(&reference.elem),
        Type::Group(group) => is_context(&group.elem),
        _ => false,
    }
}

fn is_serde(attribute: &Attribute) -> bool {
    attribute.path().is_ident("serde")
}

/// A reference, or the elided lifetime in a type such as `Cow<'_, str>`.
fn is_borrow(tokens: &[TokenTree]) -> bool {
    match tokens {
        [TokenTree::Punct(mark), TokenTree::Ident(name), ..] if mark.as_char() == '\'' => {
            name == "_"
        }
        [TokenTree::Punct(mark), ..] => mark.as_char() == '&',
        _ => false,
    }
}

fn is_impl(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Ident(ident), ..] if ident == "impl")
}

/// The first token, at any depth, that begins what is `wanted`.
fn find(tokens: TokenStream, wanted: &dyn Fn(&[TokenTree]) -> bool) -> Option<Span> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(position, token)| match token {
        TokenTree::Group(group) => find(group.stream(), wanted),
        _ => wanted(&tokens[position..]).then(|| token.span()),
    })
}
