//! Reads the options between the attribute's parentheses.

use std::time::Duration;

use syn::{
    Error, LitInt, LitStr, Result, Token, bracketed, meta::ParseNestedMeta, parse::Parser,
    punctuated::Punctuated,
};

#[derive(Default)]
pub(crate) struct Options {
    pub name: Option<LitStr>,
    pub aliases: Option<Vec<LitStr>>,
    pub tube: Option<LitStr>,
    pub priority: Option<u32>,
    pub retries: Option<u32>,
    pub backoff: Option<Duration>,
    pub timeout: Option<Duration>,
    pub concurrency: Option<u32>,
}

impl Options {
    pub fn parse(tokens: proc_macro::TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.read(&option)).parse(tokens)?;
        Ok(options)
    }

    fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = option.path.get_ident().map(ToString::to_string).unwrap_or_default();
        let given_before = match key.as_str() {
            "name" => self.name.replace(option.value()?.parse()?).is_some(),
            "aliases" => self.aliases.replace(names(option)?).is_some(),
            "tube" => self.tube.replace(option.value()?.parse()?).is_some(),
            "priority" => self.priority.replace(number(option, 0)?).is_some(),
            "retries" => self.retries.replace(number(option, 0)?).is_some(),
            "backoff" => self.backoff.replace(duration(option)?).is_some(),
            "timeout" => self.timeout.replace(duration(option)?).is_some(),
            "concurrency" => self.concurrency.replace(number(option, 1)?).is_some(),
            _ => {
                return Err(option.error(
                    "unknown option; use `name`, `aliases`, `tube`, `priority`, `retries`, \
                     `backoff`, `timeout` or `concurrency`",
                ));
            }
        };
        if given_before {
            return Err(option.error(format!("`{key}` is given twice; remove one")));
        }
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(option.error("a zero timeout stops every call; for none, leave it out"));
        }
        Ok(())
    }
}

fn names(option: &ParseNestedMeta) -> Result<Vec<LitStr>> {
    let value = option.value()?;
    if !value.peek(syn::token::Bracket) {
        return Err(value.error("write a list, such as `aliases = [\"old_name\"]`"));
    }
    let list;
    bracketed!(list in value);
    Ok(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?.into_iter().collect())
}

fn number(option: &ParseNestedMeta, least: u32) -> Result<u32> {
    let refuse = |span| Error::new(span, format!("write a number from {least} to {}", u32::MAX));
    let literal: LitInt = option.value()?.parse().map_err(|error| refuse(error.span()))?;
    let number = literal.base10_parse().ok().filter(|&number| number >= least);
    number.ok_or_else(|| refuse(literal.span()))
}

fn duration(option: &ParseNestedMeta) -> Result<Duration> {
    const FORM: &str = r#"write a duration such as "250ms", "30s", "5m", "1h 30m" or "2d""#;
    let text: LitStr = option.value()?.parse().map_err(|error| Error::new(error.span(), FORM))?;
    // Lower case, because to the parser "5M" would be five months.
    humantime::parse_duration(text.value().trim().to_lowercase().as_str())
        .map_err(|_| Error::new(text.span(), format!("{:?} is no duration; {FORM}", text.value())))
}
