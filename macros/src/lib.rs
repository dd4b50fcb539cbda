//! The `#[afterward::func]` attribute. Use it through the `afterward` crate, which documents it.

#![forbid(unsafe_code)]

mod bounds;
mod expand;
mod options;
mod signature;

use proc_macro::TokenStream;
use quote::quote;
use syn::ItemFn;

use crate::{options::Options, signature::Signature};

#[proc_macro_attribute]
pub fn func(options: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let message = "#[afterward::func] goes on a free function with a body";
        let error = syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
        return quote!(#item #error).into();
    };
    let signature = Signature::read(&function);
    signature::strip_serde_attributes(&mut function);
    // The function is kept on an error too, so that its callers add no errors of their own.
    let added = signature
        .and_then(|signature| {
            let options = Options::parse(options)?;
            if let Some(first) = signature.parameters.first().filter(|_| options.has_schedule()) {
                let message = "a schedule in the attribute has no arguments to give; remove the \
                               parameters, or use `Builder::schedule`";
                return Err(syn::Error::new(first.name.span(), message));
            }
            Ok(expand::expand(&function, &signature, &options))
        })
        .unwrap_or_else(syn::Error::into_compile_error);
    quote!(#function #added).into()
}
