//! Telling what a declaration outside any class or function declares, from its tokens alone.
//!
//! Only what is surely a free function may be left out of a part. Anything in doubt is [`Kind::Other`], and stays.

use crate::tools::gnu::tokens::is_word_byte;

/// Words whose parentheses hold no parameters.
const NOT_FUNCTIONS: [&str; 11] = [
    "__attribute__",
    "__declspec",
    "__typeof__",
    "alignas",
    "decltype",
    "explicit",
    "noexcept",
    "requires",
    "sizeof",
    "throw",
    "typeof",
];
const TYPE_KEYWORDS: [&str; 4] = ["class", "enum", "struct", "union"];
/// With these, a function is needed though nothing names it, or the declaration is none of a function.
const KEEPING_WORDS: [&str; 10] =
    ["__asm", "__asm__", "__used__", "alias", "asm", "concept", "operator", "typedef", "used", "using"];
/// What may follow a function's parameters.
const AFTER_PARAMETERS: [&str; 6] = ["-", "=", "__attribute__", "noexcept", "requires", "throw"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The definition of a kernel.
    Kernel,
    /// A free function's definition or declaration. That of a kernel counts too, and so does its instantiation.
    Function,
    Other,
}

/// The tokens of a declaration up to its first brace or its semicolon, outside any brackets.
pub struct Heading<'t, 'a> {
    tokens: &'t [&'a str],
    /// The indices of those outside all brackets, angle brackets too. An opening bracket stands for all up to its end,
    /// so `void f<int>(int x) noexcept` has `void`, `f`, `<`, `(` and `noexcept`. A *position* counts among these.
    outermost: Vec<usize>,
}

impl<'t, 'a> Heading<'t, 'a> {
    pub fn new(tokens: &'t [&'a str]) -> Self {
        let mut outermost = Vec::new();
        let mut brackets = 0usize;
        let mut angles = 0usize;
        for (index, &token) in tokens.iter().enumerate() {
            if brackets == 0 && angles == 0 {
                outermost.push(index);
            }
            let previous = if index > 0 { tokens[index - 1] } else { "" };
            let next = tokens.get(index + 1).copied().unwrap_or_default();
            match token {
                "(" | "[" | "{" => brackets += 1,
                ")" | "]" | "}" => brackets = brackets.saturating_sub(1),
                _ if brackets > 0 || previous == "operator" => {}
                "<" if previous != "<" && next != "<" && next != "=" => angles += 1,
                ">" if previous != "-" && next != "=" => angles = angles.saturating_sub(1),
                _ => {}
            }
        }
        Self { tokens, outermost }
    }

    /// The outermost token at a position among those, or nothing.
    fn outer(&self, position: usize) -> &'a str {
        self.outermost.get(position).map_or("", |&index| self.tokens[index])
    }

    fn has_outer(&self, words: &[&str]) -> bool {
        self.outermost.iter().any(|&index| words.contains(&self.tokens[index]))
    }

    /// The position among the outermost tokens of the first parenthesis that may open parameters.
    fn parameters(&self) -> Option<usize> {
        (1..self.outermost.len()).find(|&at| self.outer(at) == "(" && !NOT_FUNCTIONS.contains(&self.outer(at - 1)))
    }

    /// Whether a brace after it opens a namespace or `extern "C"`, whose declarations are outside any class too.
    pub fn opens_scope(&self) -> bool {
        matches!(self.tokens, ["namespace", ..] | ["inline", "namespace", ..])
            || matches!(self.tokens, ["extern", language] if language.starts_with('"'))
    }

    /// Whether a brace after it opens a function's body, so that no semicolon need follow.
    pub fn opens_body(&self) -> bool {
        if self.has_outer(&["operator"]) {
            return true;
        }
        let Some(parameters) = self.parameters() else { return false };
        let is_initialized = (0..parameters).any(|at| self.outer(at) == "=");
        // The braces of `requires (T x) { … }` are no body, and what follows them would be taken for a declaration.
        let is_requirement = self.tokens.windows(2).any(|pair| pair[1] == "requires" && !is_operand_s_end(pair[0]))
            || self.tokens.windows(2).any(|pair| pair == ["requires", "requires"]);
        !is_initialized && !is_requirement
    }

    /// The name by which others use it, if that is plain to see.
    pub fn name(&self) -> Option<&'a str> {
        let keyword = (0..self.outermost.len()).find(|&at| TYPE_KEYWORDS.contains(&self.outer(at)));
        match (self.function_name(), keyword) {
            (Some(name), _) => Some(name),
            (None, Some(keyword)) => Some(self.outer(keyword + 1)).filter(|name| is_name(name)),
            (None, None) => None,
        }
    }

    fn function_name(&self) -> Option<&'a str> {
        let parameters = self.parameters()?;
        let after = self.outer(parameters + 1);
        // A specialization has its arguments between the name and the parameters.
        let at = parameters.checked_sub(if self.outer(parameters - 1) == "<" { 2 } else { 1 })?;
        let before = self.outer(at.checked_sub(1)?);
        // The result's type ends there, or an attribute does. Neither `A::f` nor a deduction guide has that.
        let follows_result = is_name(before) || ["*", "&", "<", "(", "["].contains(&before);
        // Neither `int x = f(1)` nor `int f(), g()` is just one function.
        let is_plain = !(0..at).any(|earlier| ["=", ","].contains(&self.outer(earlier)))
            && !(parameters..self.outermost.len()).any(|later| self.outer(later) == ",")
            && (after.is_empty() || AFTER_PARAMETERS.contains(&after));
        Some(self.outer(at)).filter(|name| is_name(name) && follows_result && is_plain)
    }

    pub fn kind(&self, has_body: bool) -> Kind {
        if self.function_name().is_none() || self.tokens.iter().any(|token| KEEPING_WORDS.contains(token)) {
            Kind::Other
        } else if has_body && self.has_attribute("global") {
            Kind::Kernel
        } else {
            Kind::Function
        }
    }

    pub fn is_template(&self) -> bool {
        // A parameter of the type `auto` makes one too.
        self.tokens.contains(&"template") || self.tokens.contains(&"auto")
    }

    /// Whether it can run on the host, and so may launch kernels.
    pub fn is_for_host(&self) -> bool {
        self.has_attribute("host") || !(self.has_attribute("device") || self.has_attribute("global"))
    }

    fn has_attribute(&self, name: &str) -> bool {
        self.tokens.windows(4).any(|tokens| tokens == ["__attribute__", "(", "(", name])
    }
}

fn is_name(token: &str) -> bool {
    token.bytes().next().is_some_and(|first| is_word_byte(first) && !first.is_ascii_digit())
}

/// A `requires` after such a token starts a clause. After any other, it starts an expression.
fn is_operand_s_end(token: &str) -> bool {
    is_name(token) || [")", ">"].contains(&token)
}

#[cfg(test)]
#[test]
fn only_what_is_surely_a_free_function_counts_as_one() {
    for (text, function) in [
        ("static __attribute__ ( ( device ) ) float * f ( int x )", Some("f")),
        ("template < class T , int N = ( 1 > 2 ) > pair < T , T > f ( T x ) noexcept", Some("f")),
        ("template < > void f < int > ( int x )", Some("f")),
        ("template < int N > only_if < N > = 3 & & fits ( N ) > f ( )", Some("f")),
        ("auto f ( ) - > int", Some("f")),
        ("int A : : f ( )", None),
        ("A ( int ) - > A < int >", None),
        ("Result ( f ) ( int )", None),
        ("int x = f ( 1 )", None),
        ("int f ( ) , g ( )", None),
        ("bool operator < ( A , A )", None),
        ("__attribute__ ( ( used ) ) void f ( )", None),
        ("typedef int f ( int )", None),
        ("static_assert ( f ( ) )", None),
    ] {
        let tokens: Vec<_> = text.split(' ').collect();
        let heading = Heading::new(&tokens);
        assert_eq!(heading.name().filter(|_| heading.kind(true) == Kind::Function), function, "{text}");
    }
}
