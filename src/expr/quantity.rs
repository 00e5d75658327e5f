//! A Kubernetes quantity as a CEL value.

use std::any::Any;
use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::traits::Comparer;
use cel::common::types::{Kind, Type};
use cel::common::value::{StaticVal, Val};

use crate::model::quantity::Quantity;

pub(super) const QUANTITY_TYPE: Type = Type::simple_type(Kind::Opaque, "quantity");
static TYPE: Type = QUANTITY_TYPE;

impl Val for Quantity {
    fn get_type(&self) -> &Type {
        &TYPE
    }
    fn cel_type() -> &'static Type {
        &TYPE
    }
    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }
    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }
    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Quantity {}

impl Comparer for Quantity {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        let other = other.downcast_ref::<Self>();
        other
            .map(|other| self.cmp(other))
            .ok_or_else(|| super::failure::fail("a quantity compares only with a quantity"))
    }
}
