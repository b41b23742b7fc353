//! Arithmetic on the elements of one array.

use std::fmt;

pub enum Expression {
    Element,
    Number(f32),
    Sum(Box<Expression>, Box<Expression>),
    Product(Box<Expression>, Box<Expression>),
}

impl Expression {
    /// The polynomial with these coefficients, the highest first.
    pub fn polynomial(coefficients: &[f32]) -> Self {
        let step = |inner, next| Self::Sum(Self::Product(Box::new(inner), Self::Element.into()).into(), Box::new(next));
        coefficients.iter().map(|&number| Self::Number(number)).reduce(step).unwrap_or(Self::Number(0.0))
    }

    pub fn evaluate(&self, x: f32) -> f32 {
        match self {
            Self::Element => x,
            Self::Number(number) => *number,
            Self::Sum(a, b) => a.evaluate(x) + b.evaluate(x),
            Self::Product(a, b) => a.evaluate(x) * b.evaluate(x),
        }
    }
}

/// As CUDA writes it.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element => write!(f, "x"),
            Self::Number(number) => write!(f, "{number:?}f"),
            Self::Sum(a, b) => write!(f, "({a} + {b})"),
            Self::Product(a, b) => write!(f, "{a} * {b}"),
        }
    }
}
