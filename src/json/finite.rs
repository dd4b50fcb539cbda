//! Walks a value in search of a float that JSON cannot hold.

use std::fmt::Error as NotFinite;

use serde::ser::{self, Serialize, Serializer};

pub(super) fn all_finite<T: Serialize>(value: &T) -> bool {
    value.serialize(Walk).is_ok()
}

struct Walk;

type Walked = Result<(), NotFinite>;

macro_rules! accept {
    ($ok:expr => $returns:ty: $($method:ident($($ty:ty),*))*) => {
        $(fn $method(self, $(_: $ty),*) -> Result<$returns, NotFinite> { Ok($ok) })*
    };
}

macro_rules! descend {
    ($($method:ident($($ty:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self, $(_: $ty,)* value: &T) -> Walked {
            value.serialize(Walk)
        })*
    };
}

impl Serializer for Walk {
    type Ok = ();
    type Error = NotFinite;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, value: f32) -> Walked {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Walked {
        value.is_finite().then_some(()).ok_or(NotFinite)
    }

    accept! { () => ():
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_none() serialize_unit()
        serialize_unit_struct(&'static str) serialize_unit_variant(&'static str, u32, &'static str)
    }

    accept! { Walk => Self:
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(&'static str, usize) serialize_tuple_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    descend! {
        serialize_some() serialize_newtype_struct(&'static str)
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}

macro_rules! compound {
    ($($compound:ident { $($method:ident($($key:ty)?))+ })*) => {
        $(impl ser::$compound for Walk {
            type Ok = ();
            type Error = NotFinite;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Walked {
                value.serialize(Walk)
            })+

            fn end(self) -> Walked {
                Ok(())
            }
        })*
    };
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
