//! Walks a value without encoding it, to learn its rough size and whether JSON can hold its floats.

use std::{cell::Cell, fmt::Error as Stopped};

use serde::ser::{self, Serialize, Serializer};

#[derive(Default)]
struct Survey {
    bytes: Cell<usize>,
    has_nan: Cell<bool>,
}

fn survey(value: &impl Serialize) -> Survey {
    let survey = Survey::default();
    // A `Serialize` that fails has still told something.
    let _ = value.serialize(Walk(&survey));
    survey
}

pub(super) fn all_finite(value: &impl Serialize) -> bool {
    !survey(value).has_nan.get()
}

/// About how much memory it takes.
pub(crate) fn weigh<T: Serialize>(value: &T) -> usize {
    size_of::<T>() + if std::mem::needs_drop::<T>() { survey(value).bytes.get() } else { 0 }
}

#[derive(Clone, Copy)]
struct Walk<'a>(&'a Survey);

type Walked = Result<(), Stopped>;

/// What a string or a collection takes besides its contents.
const HEADER: usize = 32;

impl Walk<'_> {
    #[inline]
    fn add(self, bytes: usize) -> Self {
        self.0.bytes.set(self.0.bytes.get() + bytes);
        self
    }
}

macro_rules! scalars {
    ($($method:ident($($ty:ty),*))*) => {
        $(#[inline] fn $method(self, $(_: $ty),*) -> Walked {
            self.add(size_of::<($($ty,)*)>().clamp(1, 8));
            Ok(())
        })*
    };
}

macro_rules! compounds {
    ($bytes:expr => $($method:ident($($ty:ty),*))*) => {
        $(fn $method(self, $(_: $ty),*) -> Result<Self, Stopped> { Ok(self.add($bytes)) })*
    };
}

macro_rules! descend {
    ($($method:ident($($ty:ty),*))*) => {
        $(fn $method<T: Serialize + ?Sized>(self, $(_: $ty,)* value: &T) -> Walked {
            value.serialize(self)
        })*
    };
}

impl Serializer for Walk<'_> {
    type Ok = ();
    type Error = Stopped;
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
        self.add(8).0.has_nan.update(|has_nan| has_nan || !value.is_finite());
        Ok(())
    }

    fn serialize_str(self, text: &str) -> Walked {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Walked {
        self.add(HEADER + bytes.len());
        Ok(())
    }

    scalars! {
        serialize_bool(bool) serialize_char(char)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_none() serialize_unit()
        serialize_unit_struct(&'static str) serialize_unit_variant(&'static str, u32, &'static str)
    }

    compounds! { HEADER => serialize_seq(Option<usize>) serialize_map(Option<usize>) }

    compounds! { 0 =>
        serialize_tuple(usize)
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
        $(impl ser::$compound for Walk<'_> {
            type Ok = ();
            type Error = Stopped;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Walked {
                value.serialize(*self)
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
