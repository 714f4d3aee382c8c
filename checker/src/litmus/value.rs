//! What a register or a location holds, and the arithmetic on it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Value {
    /// Any value at all: a cycle of loads and stores passes it round. The number names the cycle.
    ThinAir(u32),
    /// As in herd7, every type has 32 bits.
    Int(i32),
    /// A location's index, and an offset from it.
    Address(u16, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    And,
    AndNot,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Value {
    pub(super) const ZERO: Self = Self::Int(0);
    pub(super) const ONE: Self = Self::Int(1);

    pub(super) fn to_bits(self) -> u64 {
        let (tag, low) = match self {
            Self::Int(number) => (0, number as u32),
            Self::ThinAir(cycle) => (1, cycle),
            Self::Address(location, offset) => (2 + u64::from(location), offset as u32),
        };
        tag << 32 | u64::from(low)
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        match bits >> 32 {
            0 => Self::Int(bits as i32),
            1 => Self::ThinAir(bits as u32),
            tag => Self::Address((tag - 2) as u16, bits as i32),
        }
    }

    /// The location that it points to.
    pub(super) fn target(self) -> Option<usize> {
        match self {
            Self::Address(location, 0) => Some(location.into()),
            _ => None,
        }
    }

    pub(super) fn is_thin_air(self) -> bool {
        matches!(self, Self::ThinAir(_))
    }

    pub(super) fn show(self, locations: &[String]) -> String {
        match self {
            Self::ThinAir(cycle) => format!("S{cycle}"),
            Self::Int(number) => number.to_string(),
            Self::Address(location, 0) => locations[usize::from(location)].clone(),
            Self::Address(location, offset) => {
                format!("{}{offset:+}", locations[usize::from(location)])
            }
        }
    }
}

impl Operator {
    /// `None` if the result is not defined.
    pub(super) fn apply(self, left: Value, right: Value) -> Option<Value> {
        use Value::{Address, Int, ThinAir};
        Some(match (self, left, right) {
            (_, Int(left), Int(right)) => Int(self.on_numbers(left, right)?),
            (Self::Add | Self::Sub, other, Int(0)) | (Self::Add, Int(0), other) => other,
            (Self::Xor, ..) if left == right => Int(0),
            (_, ThinAir(_), _) | (_, _, ThinAir(_)) => return None,
            (Self::Eq, ..) => Int((left == right).into()),
            (Self::Ne, ..) => Int((left != right).into()),
            (Self::Add | Self::Sub, Address(location, offset), Int(step))
            | (Self::Add, Int(step), Address(location, offset)) => {
                Address(location, self.on_numbers(offset, step)?)
            }
            _ => return None,
        })
    }

    fn on_numbers(self, left: i32, right: i32) -> Option<i32> {
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::Div => left.checked_div(right)?,
            Self::And => left & right,
            Self::AndNot => left & !right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Eq => (left == right).into(),
            Self::Ne => (left != right).into(),
            Self::Lt => (left < right).into(),
            Self::Le => (left <= right).into(),
            Self::Gt => (left > right).into(),
            Self::Ge => (left >= right).into(),
        })
    }
}
