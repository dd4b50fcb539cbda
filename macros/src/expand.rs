//! Writes the static that stands beside the function.

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Ident, ItemFn, LitStr, ext::IdentExt, spanned::Spanned};

use crate::{bounds::checked_types, options::Options, signature::Signature};

pub(crate) fn expand(function: &ItemFn, signature: &Signature, options: &Options) -> TokenStream {
    let ident = function.sig.ident.unraw();
    let capitals = format_ident!("{}", ident.to_string().to_uppercase(), span = ident.span());
    let visibility = &function.vis;
    let doc = format!("Calls `{ident}` later.");

    let returns = &signature.returns;
    let types: Vec<_> = signature.parameters.iter().map(|parameter| &parameter.ty).collect();
    let value =
        quote_spanned!(returns.span()=> <#returns as ::afterward::__private::Returns>::Value);
    let shape = quote!(fn(#(#types),*) -> #value);

    let stored = stored_arguments(signature);
    let names: Vec<_> = signature.parameters.iter().map(|parameter| &parameter.name).collect();
    let run = run(function, signature);
    let spec = spec(&ident, options);
    quote! {
        #[doc = #doc]
        #[allow(dead_code, clippy::type_complexity)]
        #visibility static #capitals: ::afterward::Func<#shape> = {
            #stored

            #[allow(unused_parens, clippy::unused_unit, clippy::double_parens)]
            impl ::afterward::__private::Definition for __AfterwardArguments {
                type Arguments = (#(#types),*);
                type Returns = #returns;

                fn spec() -> &'static ::afterward::__private::Spec {
                    &__AFTERWARD_SPEC
                }

                fn pack((#(#names),*): Self::Arguments) -> Self {
                    Self { #(#names),* }
                }

                fn unpack(self) -> Self::Arguments {
                    (#(self.#names),*)
                }

                #run
            }

            static __AFTERWARD_SPEC: ::afterward::__private::Spec = #spec;
            ::afterward::__private::inventory::submit! {
                ::afterward::__private::Registered(&__AFTERWARD_SPEC)
            }
            ::afterward::Func::__new(&__AFTERWARD_SPEC, ::afterward::__private::job_of::<__AfterwardArguments>)
        };
    }
}

/// The struct whose JSON form is the stored one.
fn stored_arguments(signature: &Signature) -> TokenStream {
    let (checks, types) = checked_types(&signature.parameters);
    let fields = signature.parameters.iter().zip(types).map(|(parameter, ty)| {
        let (name, serde) = (&parameter.name, &parameter.serde);
        quote!(#(#serde)* #name: #ty)
    });
    // Serde cannot tell unknown fields from flattened ones.
    let flattens = (signature.parameters.iter().flat_map(|parameter| &parameter.serde))
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone())
        .any(|token| token.to_string() == "flatten");
    let strict = (!flattens).then(|| quote!(#[serde(deny_unknown_fields)]));
    quote! {
        #checks

        #[derive(
            ::core::clone::Clone,
            ::afterward::__private::serde::Serialize,
            ::afterward::__private::serde::Deserialize,
        )]
        #[serde(crate = "::afterward::__private::serde")]
        #[serde(expecting = "an object keyed by parameter name")]
        #strict
        struct __AfterwardArguments { #(#fields),* }
    }
}

fn run(function: &ItemFn, signature: &Signature) -> TokenStream {
    let ident = &function.sig.ident;
    // Hygienic, so that neither can shadow a function of the same name.
    let ctx = Ident::new("__afterward_ctx", Span::mixed_site());
    let this = Ident::new("__afterward_arguments", Span::mixed_site());

    let own_ctx = signature.context.as_ref().map(|ty| quote!(let #ctx: #ty = #ctx.clone();));
    let first = signature.context.as_ref().map(|_| quote!(#ctx,));
    let names = signature.parameters.iter().map(|parameter| &parameter.name);
    let call = quote!(#ident(#first #(#this.#names),*));
    let body = if function.sig.asyncness.is_some() {
        quote_spanned!(ident.span()=> #own_ctx ::afterward::__private::run_async(move || #call))
    } else {
        // Spanned on the function, needless braces would be a warning in the user's crate.
        let closure = quote!({ #own_ctx move || #call });
        quote_spanned!(ident.span()=> ::afterward::__private::run_blocking(#ctx, #closure))
    };
    quote! {
        #[allow(deprecated)]
        fn run(#this: Self, #ctx: &::afterward::JobContext) -> ::afterward::__private::Work {
            #body
        }
    }
}

fn spec(ident: &Ident, options: &Options) -> TokenStream {
    let name =
        options.name.clone().unwrap_or_else(|| LitStr::new(&ident.to_string(), ident.span()));
    let checked_name = |name: &LitStr| checked("function_name", name);
    let aliases = options.aliases.iter().flatten().map(checked_name);
    let name = checked_name(&name);
    let settings = [
        ("tube", options.tube.as_ref().map(|tube| checked("tube_name", tube))),
        ("priority", options.priority.map(ToTokens::into_token_stream)),
        ("retries", options.retries.map(ToTokens::into_token_stream)),
        ("backoff", options.backoff.map(duration)),
        ("timeout", options.timeout.map(duration).map(some)),
        ("concurrency", options.concurrency.map(ToTokens::into_token_stream).map(some)),
        ("quota", quota(options).map(some)),
        ("schedule", options.has_schedule().then(|| some(schedule(options)))),
    ];
    let settings = settings.into_iter().filter_map(|(key, value)| {
        let key = format_ident!("{key}");
        value.map(|value| quote!(#key: #value,))
    });
    let place =
        quote_spanned!(ident.span()=> ::core::concat!(::core::file!(), ":", ::core::line!()));
    quote! {
        ::afterward::__private::Spec {
            aliases: &[#(#aliases),*],
            #(#settings)*
            ..::afterward::__private::Spec::new::<__AfterwardArguments>(#name, #place)
        }
    }
}

fn quota(options: &Options) -> Option<TokenStream> {
    let running = options.max_running.map(|calls| quote!(.max_running(#calls)));
    let rate = options.rate.map(|(starts, period)| {
        let period = duration(period);
        quote!(.rate(#starts, #period))
    });
    (running.is_some() || rate.is_some()).then(|| quote!(::afterward::Quota::new() #running #rate))
}

fn schedule(options: &Options) -> TokenStream {
    let text = |text: &Option<LitStr>| text.as_ref().map(ToTokens::to_token_stream);
    let [every, cron, zone] =
        [options.every.map(duration), text(&options.cron), text(&options.zone)]
            .map(|value| value.map_or_else(|| quote!(::core::option::Option::None), some));
    let skips_missed = options.skips_missed.unwrap_or_default();
    let overlap = options.overlap.as_ref().is_some_and(|overlap| overlap.value);
    quote! {
        ::afterward::__private::Declared {
            every: #every, cron: #cron, zone: #zone, skips_missed: #skips_missed, overlap: #overlap,
        }
    }
}

/// The library's own rule for names, applied at compile time and blamed on the literal.
fn checked(rule: &str, text: &LitStr) -> TokenStream {
    let rule = format_ident!("{rule}", span = text.span());
    quote_spanned!(text.span()=> ::afterward::__private::#rule(#text))
}

fn duration(duration: Duration) -> TokenStream {
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanos))
}

fn some(value: TokenStream) -> TokenStream {
    quote!(::core::option::Option::Some(#value))
}
