//! torch's element types.

use std::sync::LazyLock;

use serrate_core::DType;

use super::shim::shim;

/// An element type, as torch numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarType(pub(super) i32);

/// torch's names for the types that serrate can read, and for those that it can only move.
const NAMED: [(&str, Option<DType>); 18] = [
    ("int64", Some(DType::I64)),
    ("int32", Some(DType::I32)),
    ("float32", Some(DType::F32)),
    ("float16", Some(DType::F16)),
    ("bfloat16", Some(DType::BF16)),
    ("float64", Some(DType::F64)),
    ("uint8", Some(DType::U8)),
    ("int8", Some(DType::I8)),
    ("int16", Some(DType::I16)),
    ("uint16", Some(DType::U16)),
    ("uint32", Some(DType::U32)),
    ("uint64", Some(DType::U64)),
    ("bool", None),
    ("complex32", None),
    ("complex64", None),
    ("complex128", None),
    ("float8_e5m2", None),
    ("float8_e4m3fn", None),
];

/// The ABI has no names for these. Their numbers are fixed by torch's serialised formats.
const QUANTIZED: [(ScalarType, &str, DType); 3] = [
    (ScalarType(12), "qint8", DType::I8),
    (ScalarType(13), "quint8", DType::U8),
    (ScalarType(14), "qint32", DType::I32),
];

static KNOWN: LazyLock<Vec<(ScalarType, &str, DType)>> = LazyLock::new(|| {
    let named = NAMED.into_iter().filter_map(|(name, dtype)| {
        let symbol = format!("aoti_torch_dtype_{name}");
        // SAFETY: each of these functions takes nothing and returns the type's number.
        let number =
            unsafe { shim().library().get::<unsafe extern "C" fn() -> i32>(symbol).ok()?() };
        Some((ScalarType(number), name, dtype.unwrap_or_else(|| ScalarType(number).opaque())))
    });
    named.chain(QUANTIZED).collect()
});

impl ScalarType {
    /// torch's number for a type that serrate can read.
    pub fn of(dtype: DType) -> Option<Self> {
        let known = KNOWN.iter().find(|known| known.2 == dtype)?;
        (!matches!(dtype, DType::Opaque(_))).then_some(known.0)
    }

    /// The type as kernels see it. Quantized types are their codes.
    #[inline]
    pub fn dtype(self) -> DType {
        KNOWN.iter().find(|known| known.0 == self).map_or_else(|| self.opaque(), |known| known.2)
    }

    fn opaque(self) -> DType {
        // SAFETY: every `ScalarType` is a number that torch gave us.
        DType::Opaque(unsafe { (shim().element_size)(self.0) })
    }

    /// torch's name for it, where we know one.
    pub fn name(self) -> String {
        let known = KNOWN.iter().find(|known| known.0 == self);
        known.map_or_else(|| format!("number {}", self.0), |known| known.1.to_owned())
    }

    /// Whether tensors of this type carry a scale and a zero point.
    pub fn is_quantized(self) -> bool {
        QUANTIZED.iter().any(|known| known.0 == self)
    }
}
