//! The heading of a declaration: the tokens since the last `;`, `{` or `}`, which say what is being declared.

use super::tokens::is_word_byte;

/// Words whose parentheses hold no parameters.
const NOT_FUNCTIONS: [&str; 9] =
    ["_Alignas", "__attribute__", "__declspec", "__typeof__", "alignas", "decltype", "explicit", "requires", "typeof"];
/// Words that are followed by the name of a scope.
const SCOPE_KEYWORDS: [&str; 4] = ["namespace", "struct", "class", "union"];
const ACCESS_SPECIFIERS: [&str; 3] = ["public", "protected", "private"];

#[derive(Default)]
pub struct Heading {
    /// The file of its first token.
    pub file: String,
    /// The line of its first token. As in line tables, 0 is no line.
    pub line: u32,
    /// The name of the function, once its parameters have begun.
    pub function: Option<String>,
    /// The namespace or class that it opens, and those that qualify the function's name.
    pub scopes: Vec<String>,
    /// The indices of the marks in it.
    pub marks: Vec<usize>,
    /// The last word outside all brackets.
    last_word: String,
    /// How many parentheses and square brackets are open.
    parentheses: u32,
    /// How many of those were open at the last mark.
    parentheses_at_mark: u32,
    /// How many angle brackets are open.
    angles: u32,
    /// Whether a constructor's list of initializers has begun.
    in_initializers: bool,
}

impl Heading {
    pub fn is_inside_parentheses(&self) -> bool {
        self.parentheses > 0
    }

    /// Whether a brace here opens a member's initial value, as in `S() : a{1}`, and no body.
    pub fn expects_initializer(&self, previous: u8) -> bool {
        self.in_initializers && (is_word_byte(previous) || previous == b'>')
    }

    /// Whether a mark applies to a body that opens here.
    /// The braces of a default argument lie inside more parentheses than the mark, and so do not take it.
    pub fn marks_body(&self) -> bool {
        !self.marks.is_empty() && self.parentheses_at_mark == self.parentheses
    }

    pub fn add_mark(&mut self, index: usize) {
        self.marks.push(index);
        self.parentheses_at_mark = self.parentheses;
    }

    /// `previous` is the first byte of the token before this one.
    pub fn add_token(&mut self, token: &[u8], previous: u8) {
        let is_outermost = self.parentheses == 0 && self.angles == 0;
        match token {
            b"(" => {
                if is_outermost && self.function.is_none() && self.follows_function_name(previous) {
                    self.function = Some(self.last_word.clone());
                }
                self.parentheses += 1;
            }
            b"[" => self.parentheses += 1,
            b")" | b"]" => self.parentheses = self.parentheses.saturating_sub(1),
            b"<" if self.parentheses == 0 && self.last_word != "operator" => self.angles += 1,
            b">" if self.parentheses == 0 => self.angles = self.angles.saturating_sub(1),
            b":" if is_outermost => self.add_colon(previous),
            _ if is_outermost && is_word_byte(token[0]) => self.add_word(token),
            _ => {}
        }
    }

    fn follows_function_name(&self, previous: u8) -> bool {
        let follows_lambda_captures = previous == b']';
        !follows_lambda_captures && !self.last_word.is_empty() && !NOT_FUNCTIONS.contains(&self.last_word.as_str())
    }

    fn add_colon(&mut self, previous: u8) {
        if previous == b')' {
            self.in_initializers = true;
        } else if ACCESS_SPECIFIERS.contains(&self.last_word.as_str()) {
            // After `public:`, a new heading begins.
            *self = Self::default();
        } else if previous == b':' && self.function.is_none() {
            self.scopes.push(self.last_word.clone());
        }
    }

    fn add_word(&mut self, token: &[u8]) {
        let word = String::from_utf8_lossy(token).into_owned();
        if SCOPE_KEYWORDS.contains(&self.last_word.as_str()) {
            self.scopes.push(word.clone());
        }
        self.last_word = word;
    }
}
