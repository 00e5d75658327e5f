//! Rust types as CEL values that only functions can look into.

use cel::ExecutionError;
use cel::common::value::{StaticVal, Val};

use super::value::expected;

/// Implements `Val` for a type that is `Clone` and `PartialEq`. More of the trait's methods may follow.
macro_rules! opaque {
    ($rust:ty, $cel:expr $(, $method:item)*) => {
        impl cel::common::value::Val for $rust {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }
            fn cel_type() -> &'static Type {
                static TYPE: Type = $cel;
                &TYPE
            }
            fn equals(&self, other: &dyn cel::common::value::Val) -> bool {
                other.downcast_ref::<Self>() == Some(self)
            }
            fn clone_as_boxed<'v>(&self) -> Box<dyn cel::common::value::Val + 'v> {
                Box::new(self.clone())
            }
            fn as_any(&self) -> Option<&dyn std::any::Any> {
                Some(self)
            }
            $($method)*
        }

        impl cel::common::value::StaticVal for $rust {}
    };
}
pub(super) use opaque;

pub fn downcast<'b, T: StaticVal>(value: &'b (dyn Val + '_)) -> Result<&'b T, ExecutionError> {
    value.downcast_ref().ok_or_else(|| expected(T::cel_type().name(), value))
}
