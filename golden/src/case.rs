//! One call of an operator, and the file it is read from.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serrate_core::{Result, check};
use toml::Value;

use crate::tensor::DTYPES;
use crate::{Outputs, Tensor};

/// An argument. In TOML a tensor is `{ i64 = [1, 2] }`, with an optional `shape = [2, 1]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// A flag.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f64),
    /// A tensor.
    Tensor(Tensor),
    /// A list of arguments.
    List(Vec<Arg>),
}

macro_rules! arg_from {
    ($($source:ty => $convert:expr),*) => {$(
        impl From<$source> for Arg {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}
arg_from!(
    bool => Arg::Bool, i64 => Arg::Int, usize => |size| Arg::Int(size as i64), f64 => Arg::Float,
    Tensor => Arg::Tensor
);

impl<T: Into<Arg>> From<Vec<T>> for Arg {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(T::into).collect())
    }
}

impl Arg {
    fn parse(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Boolean(flag) => Self::Bool(*flag),
            Value::Integer(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Array(items) => {
                Self::List(items.iter().map(Self::parse).collect::<Option<_>>()?)
            }
            Value::Table(table) => {
                let (dtype, items) = (DTYPES.iter())
                    .find_map(|dtype| Some((*dtype, table.get(&dtype.to_string())?.as_array()?)))?;
                let flat = serrate_core::with_float!(dtype,
                    _T => Tensor::floats(dtype, each(items, Value::as_float)?),
                    _ => Tensor::ints(dtype, each(items, Value::as_integer)?)
                );
                Self::Tensor(match table.get("shape") {
                    None => flat,
                    Some(shape) => flat.reshape(each(shape.as_array()?, |size| {
                        size.as_integer()?.try_into().ok()
                    })?),
                })
            }
            _ => return None,
        })
    }

    /// The tensor that this is.
    pub fn tensor(&self) -> &Tensor {
        match self {
            Self::Tensor(tensor) => tensor,
            other => panic!("{other} is not a tensor"),
        }
    }

    /// The integer that this is.
    pub fn int(&self) -> i64 {
        match self {
            Self::Int(number) => *number,
            other => panic!("{other} is not an integer"),
        }
    }
}

fn each<T>(items: &[Value], convert: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    items.iter().map(convert).collect()
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}

/// An operator and its named arguments. Accessors panic on a malformed case.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The operator's upstream name, or serrate's if it has none: the name of its folder.
    pub op: String,
    /// Its arguments, by their upstream names.
    pub args: Vec<(String, Arg)>,
}

impl Case {
    /// A call of `op`, with no arguments yet.
    pub fn new(op: &str) -> Self {
        let (op, args) = (op.to_owned(), Vec::new());
        Self { op, args }
    }

    /// Adds an argument.
    #[must_use]
    pub fn with(self, name: &str, arg: impl Into<Arg>) -> Self {
        self.with_optional(name, Some(arg))
    }

    /// Adds an argument, if there is one.
    #[must_use]
    pub fn with_optional(mut self, name: &str, arg: Option<impl Into<Arg>>) -> Self {
        self.args.extend(arg.map(|arg| (name.to_owned(), arg.into())));
        self
    }

    /// An optional argument.
    pub fn get(&self, name: &str) -> Option<&Arg> {
        self.args.iter().find(|(key, _)| key == name).map(|(_, arg)| arg)
    }

    /// A required argument.
    pub fn arg(&self, name: &str) -> &Arg {
        self.get(name).unwrap_or_else(|| panic!("{} needs {name}", self.op))
    }

    /// A required tensor.
    pub fn tensor(&self, name: &str) -> &Tensor {
        self.arg(name).tensor()
    }

    /// A required integer, as a size.
    pub fn size(&self, name: &'static str) -> Result<usize> {
        check::non_negative(name, self.arg(name).int())
    }

    /// An optional integer, as a size.
    pub fn optional_size(&self, name: &'static str) -> Result<Option<usize>> {
        self.get(name).map(|_| self.size(name)).transpose()
    }

    /// A flag, which is off if absent.
    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Arg::Bool(true))
    }

    /// A list, which is empty if absent.
    pub fn list(&self, name: &str) -> &[Arg] {
        match self.get(name) {
            None => &[],
            Some(Arg::List(items)) => items,
            Some(other) => panic!("{other} is not a list"),
        }
    }

    /// The call and its `result`, as a snapshot shows them.
    pub fn render(&self, result: &Result<Outputs>) -> String {
        let row = |name: &str, value: &dyn fmt::Display| format!("  {name:<21} {value}\n");
        let mut text = format!("{}\n", self.op);
        text.extend(self.args.iter().map(|(name, arg)| row(name, arg)));
        match result {
            Ok(outputs) => {
                text += "returns\n";
                text.extend(outputs.iter().map(|(name, tensor)| row(name, tensor)));
            }
            Err(error) => text += &format!("fails with {:?}\n  {error}\n", error.constraint()),
        }
        text
    }
}

/// A case that is part of the specification.
#[derive(Debug)]
pub struct Golden {
    /// The TOML file.
    pub path: PathBuf,
    /// What the case settles.
    pub about: String,
    /// How upstream differs, if it deliberately does.
    pub differs: Option<String>,
    /// The call.
    pub case: Case,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    about: String,
    differs: Option<String>,
    args: toml::Table,
}

impl Golden {
    /// The folder of the cases: this crate's, or `SERRATE_GOLDEN_DIR` for a copy elsewhere.
    pub fn root() -> PathBuf {
        std::env::var_os("SERRATE_GOLDEN_DIR")
            .map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
    }

    /// Every file with this `extension` in a folder of the [`root`](Self::root), sorted.
    fn files(extension: &str) -> Vec<PathBuf> {
        let list =
            |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|e| e.path());
        let mut files: Vec<_> = list(Self::root()).flat_map(list).collect();
        files.retain(|path| path.extension().is_some_and(|found| found == extension));
        files.sort();
        files
    }

    /// The snapshots that have no case.
    pub fn orphans() -> Vec<PathBuf> {
        let mut snapshots = Self::files("snap");
        snapshots.retain(|path| !path.with_extension("toml").exists());
        snapshots
    }

    /// Every case.
    pub fn all() -> Vec<Self> {
        let load =
            |path: PathBuf| Self::load(&path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        Self::files("toml").into_iter().map(load).collect()
    }

    fn load(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let File { about, differs, args } = toml::from_str(&std::fs::read_to_string(path)?)?;
        let folder = path.parent().and_then(Path::file_name).ok_or("no folder")?;
        let mut case = Case::new(&folder.to_string_lossy());
        for (name, value) in &args {
            case = case.with(name, Arg::parse(value).ok_or(format!("{name} is malformed"))?);
        }
        let path = path.to_owned();
        Ok(Self { path, about, differs, case })
    }

    /// The snapshot's text, given the `result` of the call.
    pub fn snapshot(&self, result: &Result<Outputs>) -> String {
        let (about, call) = (&self.about, self.case.render(result));
        let differs =
            self.differs.as_ref().map_or(String::new(), |how| format!("# Differs: {how}\n"));
        format!("ANCHOR: case\n# {about}\n{differs}{call}ANCHOR_END: case")
    }
}
