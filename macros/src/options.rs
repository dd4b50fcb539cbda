//! Reads the options between the attribute's parentheses.

use std::time::Duration;

use proc_macro2::Span;
use syn::{
    Error, LitBool, LitInt, LitStr, Result, Token, bracketed, meta::ParseNestedMeta, parse::Parser,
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
    pub max_running: Option<u32>,
    pub rate: Option<(u32, Duration)>,
    pub every: Option<Duration>,
    pub cron: Option<LitStr>,
    pub zone: Option<LitStr>,
    pub skips_missed: Option<bool>,
    pub overlap: Option<LitBool>,
}

impl Options {
    pub fn parse(tokens: proc_macro::TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.read(&option)).parse(tokens)?;
        options.check_schedule().map_err(|problem| Error::new(Span::call_site(), problem))?;
        Ok(options)
    }

    pub fn has_schedule(&self) -> bool {
        self.every.is_some() || self.cron.is_some()
    }

    fn check_schedule(&self) -> std::result::Result<(), &'static str> {
        let has_details = self.skips_missed.is_some() || self.overlap.is_some();
        match (self.every, &self.cron) {
            (Some(_), Some(_)) => Err("give `every` or `cron`, not both"),
            (Some(Duration::ZERO), _) => Err("`every` must be longer than zero"),
            (_, None) if self.zone.is_some() => Err("`zone` is for a `cron` expression; give one"),
            (None, None) if has_details => {
                Err("`missed` and `overlap` are for a schedule; give `every` or `cron`")
            }
            _ => Ok(()),
        }
    }

    fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = option.path.get_ident().map_or_default(ToString::to_string);
        let given_before = match key.as_str() {
            "name" => self.name.replace(option.value()?.parse()?).is_some(),
            "aliases" => self.aliases.replace(names(option)?).is_some(),
            "tube" => self.tube.replace(option.value()?.parse()?).is_some(),
            "priority" => self.priority.replace(number(option, 0)?).is_some(),
            "retries" => self.retries.replace(number(option, 0)?).is_some(),
            "backoff" => self.backoff.replace(duration(option)?).is_some(),
            "timeout" => self.timeout.replace(duration(option)?).is_some(),
            "concurrency" => self.concurrency.replace(number(option, 1)?).is_some(),
            "max_running" => self.max_running.replace(number(option, 1)?).is_some(),
            "rate" => self.rate.replace(rate(option)?).is_some(),
            "every" => self.every.replace(duration(option)?).is_some(),
            "cron" => self.cron.replace(option.value()?.parse()?).is_some(),
            "zone" => self.zone.replace(option.value()?.parse()?).is_some(),
            "missed" => self.skips_missed.replace(skips_missed(option)?).is_some(),
            "overlap" => self.overlap.replace(option.value()?.parse()?).is_some(),
            _ => {
                return Err(option.error(
                    "unknown option; use `name`, `aliases`, `tube`, `priority`, `retries`, \
                     `backoff`, `timeout`, `concurrency`, `max_running`, `rate`, `every`, `cron`, \
                     `zone`, `missed` or `overlap`",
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
    parse_duration(&text.value()).ok_or_else(|| {
        Error::new(text.span(), format!("{:?} is no duration; {FORM}", text.value()))
    })
}

fn parse_duration(text: &str) -> Option<Duration> {
    // Lower case, because to the parser "5M" would be five months.
    humantime::parse_duration(&text.trim().to_lowercase()).ok()
}

fn rate(option: &ParseNestedMeta) -> Result<(u32, Duration)> {
    const FORM: &str = r#"write starts and a period, such as "10/s", "100/min" or "5/30s""#;
    const LONGEST_PERIOD: Duration = Duration::from_hours(366 * 24);
    let text: LitStr = option.value()?.parse().map_err(|error| Error::new(error.span(), FORM))?;
    let value = text.value();
    let parsed = value.split_once('/').and_then(|(starts, period)| {
        let period =
            parse_duration(period).or_else(|| parse_duration(&format!("1{}", period.trim())));
        starts.trim().parse().ok().zip(period)
    });
    let problem = match parsed {
        None => format!("is no rate; {FORM}"),
        Some((0, _)) => "is a rate of zero, so no call would ever start".to_owned(),
        Some((_, period)) if period.is_zero() || period > LONGEST_PERIOD => {
            "needs a period longer than zero, and of at most 366 days".to_owned()
        }
        Some(rate) => return Ok(rate),
    };
    Err(Error::new(text.span(), format!("{value:?} {problem}")))
}

fn skips_missed(option: &ParseNestedMeta) -> Result<bool> {
    let text: LitStr = option.value()?.parse()?;
    match text.value().trim().to_lowercase().as_str() {
        "skip" => Ok(true),
        "run_once" => Ok(false),
        _ => Err(Error::new(text.span(), r#"write "run_once" or "skip""#)),
    }
}
