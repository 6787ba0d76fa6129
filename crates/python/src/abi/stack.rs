//! Rust values to and from the dispatcher's untyped stack.

use std::ffi::CStr;

use super::shim::{ABI_VERSION, Handle, Slot, fetch, shim};
use crate::Result;

/// A type that a schema can name: `Tensor`, `i64`, `f64`, `bool`, `String`, and options and lists
/// of them.
pub trait Value: Sized {
    /// How a schema spells the type, with `int` for `SymInt`.
    fn schema_type() -> String;

    /// Takes over the argument `name`, releasing what the slot holds even on failure.
    ///
    /// # Safety
    ///
    /// `slot` holds a value of this schema type that the caller owns.
    unsafe fn take(slot: Slot, name: &'static str) -> Result<Self>;

    /// [`take`](Self::take), for a value inside an optional.
    ///
    /// # Safety
    ///
    /// As for `take`.
    unsafe fn take_optional(slot: Slot, name: &'static str) -> Result<Option<Self>> {
        // SAFETY: the contracts are the same.
        unsafe { Self::take(slot, name) }.map(Some)
    }

    /// Whether the slot may hold a tensor that requires a gradient. It keeps its value.
    ///
    /// # Safety
    ///
    /// `slot` holds a live value of this schema type.
    unsafe fn wants_gradient(_slot: Slot) -> bool {
        false
    }

    /// The index of the accelerator that holds the value, if one does.
    fn accelerator(&self) -> Option<i32> {
        None
    }

    /// Hands the value over to torch.
    fn give(self) -> Result<Slot>;
}

macro_rules! scalar {
    ($type:ty, $spelling:literal, $decode:expr, $encode:expr) => {
        impl Value for $type {
            fn schema_type() -> String {
                $spelling.to_owned()
            }

            unsafe fn take(slot: Slot, _: &'static str) -> Result<Self> {
                Ok($decode(slot))
            }

            fn give(self) -> Result<Slot> {
                Ok($encode(self))
            }
        }
    };
}

scalar!(i64, "int", u64::cast_signed, i64::cast_unsigned);
scalar!(f64, "float", f64::from_bits, f64::to_bits);
scalar!(bool, "bool", |slot| slot & 0xff != 0, u64::from);

impl Value for String {
    fn schema_type() -> String {
        "str".to_owned()
    }

    unsafe fn take(slot: Slot, _: &'static str) -> Result<Self> {
        let (shim, string) = (shim(), slot as Handle);
        // SAFETY: we own the string, whose data is never null and is copied before it is deleted.
        unsafe {
            let len = fetch(|out| (shim.string_length)(string, out))?;
            let data = fetch(|out| (shim.string_data)(string, out))?;
            let bytes = std::slice::from_raw_parts(data.cast(), len);
            let text = Self::from_utf8_lossy(bytes).into_owned();
            (shim.delete_string)(string);
            Ok(text)
        }
    }

    fn give(self) -> Result<Slot> {
        // SAFETY: torch copies the `len` bytes.
        let string =
            fetch(|out| unsafe { (shim().new_string)(self.as_ptr().cast(), self.len(), out) });
        Ok(string? as Slot)
    }
}

/// An optional is zero, or the address of a heap cell that holds the value.
impl<T: Value> Value for Option<T> {
    fn schema_type() -> String {
        T::schema_type() + "?"
    }

    unsafe fn take(slot: Slot, name: &'static str) -> Result<Self> {
        if slot == 0 {
            return Ok(None);
        }
        let cell = slot as *mut Slot;
        // SAFETY: we own the cell and the `T` in it, and free the cell as this torch made it.
        unsafe {
            let inner = cell.read();
            match (shim().delete_cell, shim().cxx_delete) {
                (Some(delete), _) => _ = delete(cell),
                (None, delete) => delete.expect("checked on load")(cell),
            }
            T::take_optional(inner, name)
        }
    }

    unsafe fn wants_gradient(slot: Slot) -> bool {
        // SAFETY: a slot that is not zero points to a live cell that holds a `T`.
        slot != 0 && unsafe { T::wants_gradient((slot as *const Slot).read()) }
    }

    fn accelerator(&self) -> Option<i32> {
        self.as_ref()?.accelerator()
    }

    fn give(self) -> Result<Slot> {
        let Some(value) = self else { return Ok(0) };
        let inner = value.give()?;
        // SAFETY: either allocator returns room for one slot, which torch will free in kind.
        unsafe {
            let cell = match (shim().new_cell, shim().cxx_new) {
                (Some(new), _) => fetch(|cell| new(cell))?,
                (None, new) => new.expect("checked on load")(size_of::<Slot>()),
            };
            cell.write(inner);
            Ok(cell as Slot)
        }
    }
}

/// The items of a list, which stay owned by whoever owns the list.
///
/// # Safety
///
/// `list` is a list, and outlives the iterator.
unsafe fn items(list: Slot) -> impl Iterator<Item = Slot> {
    let list = list as Handle;
    // SAFETY: the list is live.
    let size = fetch(|size| unsafe { (shim().list_size)(list, size) }).expect("a list has a size");
    (0..size).map(move |index| {
        // SAFETY: the list is live.
        fetch(|item| unsafe { (shim().list_item)(list, index, item) }).expect("index < size")
    })
}

impl<T: Value> Value for Vec<T> {
    fn schema_type() -> String {
        T::schema_type() + "[]"
    }

    unsafe fn take(slot: Slot, name: &'static str) -> Result<Self> {
        // SAFETY: we own the list and its items. Deleting it leaves the items alone, so each is
        // taken exactly once, even after one has failed.
        unsafe {
            let items = items(slot);
            let mut taken = Ok(Vec::with_capacity(items.size_hint().0));
            for item in items {
                match (T::take(item, name), &mut taken) {
                    (Ok(value), Ok(values)) => values.push(value),
                    (Err(error), Ok(_)) => taken = Err(error),
                    (_, Err(_)) => {}
                }
            }
            (shim().delete_list)(slot as Handle);
            taken
        }
    }

    unsafe fn wants_gradient(slot: Slot) -> bool {
        // SAFETY: the slot is a live list of `T`.
        unsafe { items(slot).any(|item| T::wants_gradient(item)) }
    }

    fn accelerator(&self) -> Option<i32> {
        self.iter().find_map(T::accelerator)
    }

    fn give(self) -> Result<Slot> {
        // SAFETY: `list` points to a handle.
        let list = fetch(|list| unsafe { (shim().new_list)(self.len(), list) })?;
        for value in self {
            // SAFETY: the list is ours, and has room, so the push cannot fail.
            unsafe { (shim().list_push)(list, value.give()?) };
        }
        Ok(list as Slot)
    }
}

/// What a kernel returns: one value or a tuple of them.
pub trait Results {
    /// The schema type of each.
    fn schema_types() -> Vec<String>;

    /// Writes them to the start of the stack.
    fn give(self, stack: &mut [Slot]) -> Result<()>;
}

impl<T: Value> Results for T {
    fn schema_types() -> Vec<String> {
        vec![T::schema_type()]
    }

    fn give(self, stack: &mut [Slot]) -> Result<()> {
        stack[0] = Value::give(self)?;
        Ok(())
    }
}

/// A function that can serve an operator: `fn(&Context, arguments...) -> Result<results>`.
pub trait Kernel<Context, Arguments>: Copy + Send + Sync + 'static {
    /// What it returns.
    type Results: Results;

    /// The schema type of each argument.
    fn schema_types() -> Vec<String>;

    /// Takes over every argument, even if one fails.
    ///
    /// # Safety
    ///
    /// `stack` starts with values of those types, which the caller owns.
    unsafe fn take(stack: &[Slot], names: &[&'static str]) -> Result<Arguments>;

    /// Whether any argument may require a gradient.
    ///
    /// # Safety
    ///
    /// `stack` starts with live values of those types.
    unsafe fn wants_gradient(stack: &[Slot]) -> bool;

    /// The index of the first accelerator that holds an argument.
    fn accelerator(arguments: &Arguments) -> Option<i32>;

    /// Calls the function.
    fn call(self, context: &Context, arguments: Arguments) -> Result<Self::Results>;
}

/// Implements `Results` and `Kernel` for every non-empty prefix of a list of type parameters.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $type:ident $index:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $type $index);
        tuples!([$($done)* $type $index] $($rest)*);
    };
    (@one $($type:ident $index:tt)*) => {
        impl<$($type: Value),*> Results for ($($type,)*) {
            fn schema_types() -> Vec<String> {
                vec![$($type::schema_type()),*]
            }

            fn give(self, stack: &mut [Slot]) -> Result<()> {
                $(stack[$index] = Value::give(self.$index)?;)*
                Ok(())
            }
        }

        impl<Context, Function, Out: Results, $($type: Value),*> Kernel<Context, ($($type,)*)>
            for Function
        where
            Function: Fn(&Context, $($type),*) -> Result<Out> + Copy + Send + Sync + 'static,
        {
            type Results = Out;

            fn schema_types() -> Vec<String> {
                <($($type,)*) as Results>::schema_types()
            }

            unsafe fn take(stack: &[Slot], names: &[&'static str]) -> Result<($($type,)*)> {
                // SAFETY: the caller vouches for each slot, and each is taken once.
                let taken = unsafe { ($($type::take(stack[$index], names[$index]),)*) };
                Ok(($(taken.$index?,)*))
            }

            unsafe fn wants_gradient(stack: &[Slot]) -> bool {
                // SAFETY: the caller vouches for each slot.
                unsafe { $($type::wants_gradient(stack[$index]))||* }
            }

            fn accelerator(arguments: &($($type,)*)) -> Option<i32> {
                None$(.or_else(|| arguments.$index.accelerator()))*
            }

            fn call(self, context: &Context, arguments: ($($type,)*)) -> Result<Out> {
                self(context, $(arguments.$index),*)
            }
        }
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13);

/// Calls an operator through the dispatcher, which takes the arguments and leaves the results.
///
/// # Safety
///
/// `stack` holds the operator's arguments, owned by the caller, and has room for its results.
pub unsafe fn dispatch(operator: &CStr, stack: &mut [Slot]) -> Result<()> {
    // SAFETY: the names are C strings, and the caller vouches for the stack.
    let status = unsafe {
        (shim().call_dispatcher)(operator.as_ptr(), c"".as_ptr(), stack.as_mut_ptr(), ABI_VERSION)
    };
    shim().ok(status, || format!("run {}", operator.to_string_lossy()))
}
