//! Gives a parameter that lacks a trait one short error, at its type.
//!
//! Left to serde's derive, it gives several, which list other crates' types. So the stored struct
//! names each type through an alias that depends on a check. If the check fails the alias has no
//! meaning, and the compiler says nothing more about it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use crate::signature::Parameter;

/// The items that make the checks, and the type to store for each parameter.
pub(crate) fn checked_types(parameters: &[Parameter]) -> (TokenStream, Vec<TokenStream>) {
    let mut items = TokenStream::new();
    let mut types = Vec::new();
    for (position, Parameter { ty, serde, .. }) in parameters.iter().enumerate() {
        // With an attribute such as `with` or `skip`, the type may not need serde's traits.
        if !serde.is_empty() {
            types.push(ty.to_token_stream());
            continue;
        }
        if items.is_empty() {
            items = traits();
        }
        let alias = format_ident!("__AfterwardParameter{position}");
        items.extend(quote! {
            type #alias = <[#ty; <#ty as __AfterwardParameter>::ZERO] as __AfterwardArray>::Item;
        });
        types.push(alias.into_token_stream());
    }
    (items, types)
}

fn traits() -> TokenStream {
    quote! {
        #[diagnostic::on_unimplemented(
            message = "`{Self}` cannot be a parameter of an #[afterward::func]",
            label = "needs `Serialize`, `Deserialize`, `Clone`, `Send` and `Sync`",
            note = "on a type of your own, add `#[derive(Clone, serde::Serialize, serde::Deserialize)]`",
            note = "for a pool or a client, give it to `Builder::state` and get it from `ctx.state()`"
        )]
        trait __AfterwardParameter {
            const ZERO: ::core::primitive::usize = 0;
        }

        #[diagnostic::do_not_recommend]
        impl<T> __AfterwardParameter for T
        where
            T: ::afterward::__private::serde::Serialize
                + ::afterward::__private::serde::de::DeserializeOwned
                + ::core::clone::Clone
                + ::core::marker::Send
                + ::core::marker::Sync,
        {
        }

        trait __AfterwardArray {
            type Item;
        }

        impl<T> __AfterwardArray for [T; 0] {
            type Item = T;
        }
    }
}
