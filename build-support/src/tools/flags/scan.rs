//! Reading a command line by tables of flags.

use super::{Flag, Form, Given, Property, Table, Treatment, cacheability, shared};
use crate::Result;
use crate::error::bail;
use crate::model::language::Language;
use crate::model::options::Options;

/// The tables by which one compiler's command lines are read. The shared table always comes last.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// The table of the compiler that this one stands in for. Only its rows with a translation count.
    pub translates: Table,
    pub own: &'static [Table],
}

/// One flag with its operand, or one word that no table has.
pub struct Argument<'a> {
    pub row: Option<&'static Flag>,
    pub treatment: Treatment,
    /// One word, or two if the operand stands apart.
    pub words: &'a [&'a str],
    /// `None` if the flag takes none, or if the line ends before it.
    pub operand: Option<&'a str>,
}

impl Argument<'_> {
    pub fn has(&self, wanted: Property) -> bool {
        self.row.is_some_and(|row| row.has(wanted))
    }

    fn lacks_operand(&self) -> bool {
        self.row.is_some_and(|row| takes_operand(row.form)) && self.operand.is_none()
    }
}

/// How a word matches a row.
struct Match<'a> {
    /// Of two rows that match, the one that explains more of the word wins.
    length: usize,
    joined_operand: Option<&'a str>,
}

impl Dialect {
    pub const fn of(own: &'static [Table]) -> Self {
        Self { translates: &[], own }
    }

    /// Splits a command line into its arguments.
    pub fn scan<'a>(self, words: &'a [&'a str]) -> Vec<Argument<'a>> {
        let mut arguments = Vec::new();
        let mut rest = words;
        while !rest.is_empty() {
            let argument = self.first_argument(rest);
            rest = &rest[argument.words.len()..];
            arguments.push(argument);
        }
        arguments
    }

    /// The argument that starts with the first of these words.
    pub fn first_argument<'a>(self, words: &'a [&'a str]) -> Argument<'a> {
        let next = words.get(1).copied();
        let Some((row, treatment, found)) = self.best_row(words[0], next) else {
            return Argument { row: None, treatment: Treatment::Passed, words: &words[..1], operand: None };
        };
        let takes_next = takes_operand(row.form) && found.joined_operand.is_none() && next.is_some();
        let (words, operand) = if takes_next { (&words[..2], next) } else { (&words[..1], found.joined_operand) };
        Argument { row: Some(row), treatment, words, operand }
    }

    fn best_row<'a>(self, word: &'a str, next: Option<&str>) -> Option<(&'static Flag, Treatment, Match<'a>)> {
        if !word.starts_with('-') {
            return None;
        }
        let translated = self.translates.iter().filter_map(|row| Some((row, row.translation?)));
        let own = self.own.iter().copied().flatten().chain(shared::FLAGS).map(|row| (row, row.treatment));
        let spelling = Spelling::of(word);
        let mut best: Option<(&Flag, Treatment, Match<'_>)> = None;
        for (row, treatment) in translated.chain(own) {
            for name in row.names {
                if let Some(found) = spelling.matches(name, row.form, next)
                    && best.as_ref().is_none_or(|(.., earlier)| found.length > earlier.length)
                {
                    best = Some((row, treatment, found));
                }
            }
        }
        best
    }

    /// Applies a user's flags to a unit's options.
    pub fn apply(self, words: &[&str], language: &Language, options: &mut Options) -> Result<()> {
        for argument in self.scan(words) {
            let word = argument.words[0];
            let given = Given {
                name: argument.row.map_or("", |row| row.names[0].trim_start_matches('-')),
                words: argument.words,
                operand: argument.operand.unwrap_or_default(),
                language,
            };
            if argument.has(Property::Unaccountable) {
                options.uncacheable.get_or_insert_with(|| cacheability::unaccountable(word));
            }
            match argument.treatment {
                Treatment::Refused(reason) => bail!("the flag `{word}` cannot be used: {reason}"),
                _ if argument.lacks_operand() => bail!("the flag `{word}` needs a value"),
                Treatment::Taken { apply, .. } => apply(options, &given)?,
                Treatment::Passed if !word.is_empty() => given.pass_on(options),
                Treatment::Passed | Treatment::Dropped => {}
            }
        }
        Ok(())
    }

    /// The words less the flags that have a property, and less their operands.
    pub fn without(self, unwanted: Property, words: &[String]) -> Vec<String> {
        let words = borrowed(words);
        let kept = self.scan(&words).into_iter().filter(|argument| !argument.has(unwanted));
        kept.flat_map(|argument| argument.words).map(|&word| word.to_owned()).collect()
    }
}

pub fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn takes_operand(form: Form) -> bool {
    !matches!(form, Form::Switch | Form::Family)
}

/// A word that starts with a dash, in its parts.
struct Spelling<'a> {
    word: &'a str,
    /// What stands between the dashes and the first `=`.
    name: &'a str,
    after_equals: Option<&'a str>,
}

impl<'a> Spelling<'a> {
    fn of(word: &'a str) -> Self {
        match without_dashes(word).split_once('=') {
            Some((name, operand)) => Self { word, name, after_equals: Some(operand) },
            None => Self { word, name: without_dashes(word), after_equals: None },
        }
    }

    fn matches(&self, name: &str, form: Form, next: Option<&str>) -> Option<Match<'a>> {
        let is_whole_name = self.name == without_dashes(name);
        let whole = Match { length: usize::MAX, joined_operand: self.after_equals };
        let partly = |joined_operand| Some(Match { length: name.len(), joined_operand });
        match (form, self.word.strip_prefix(name)) {
            (Form::Family, Some(_)) => partly(None),
            (Form::FamilyWithOperand, Some(rest)) if !rest.is_empty() => partly(self.after_equals),
            (Form::Family | Form::FamilyWithOperand, _) => None,
            (Form::WithOperand(wanted), _) if self.after_equals.or(next) != Some(wanted) => None,
            _ if is_whole_name => Some(whole),
            (Form::Glued, Some(rest)) => partly(Some(rest)),
            (Form::Numbered, Some(rest)) if rest.parse::<u32>().is_ok() => partly(Some(rest)),
            _ => None,
        }
    }
}

fn without_dashes(word: &str) -> &str {
    word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or(word)
}
