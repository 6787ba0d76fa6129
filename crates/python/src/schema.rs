//! Reads an operator's schema, far enough to check it against the Rust function that serves it.

/// The parts of `name(Type argument=default, ...) -> (Type, ...)`.
#[derive(Debug, PartialEq)]
pub struct Schema {
    /// The operator's name, without a namespace.
    pub name: &'static str,
    /// The name of each argument.
    pub argument_names: Vec<&'static str>,
    /// The type of each argument, as the stack sees it.
    pub argument_types: Vec<String>,
    /// The type of each result, as the stack sees it.
    pub result_types: Vec<String>,
}

impl Schema {
    /// `None` if the text is no schema.
    pub fn parse(text: &'static str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?;
        let (arguments, results) = rest.split_once(") -> ")?;
        let mut argument_names = Vec::new();
        let mut argument_types = Vec::new();
        for argument in arguments.split(", ") {
            let declaration = argument.split('=').next()?;
            let (spelling, name) = declaration.split_once(' ')?;
            argument_names.push(name);
            argument_types.push(stack_type(spelling));
        }
        let result_types = results.trim_matches(['(', ')']).split(", ").map(stack_type).collect();
        Some(Self { name, argument_names, argument_types, result_types })
    }
}

/// On the stack a `SymInt` is an `int`, and a list has no declared length.
fn stack_type(spelling: &str) -> String {
    spelling.replace("SymInt", "int").replace(|c: char| c.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_and_stack_types() {
        let text = "f(Tensor[]? xs=None, SymInt n=-1, int[2] stride=[]) -> (Tensor, Tensor?)";
        let schema = Schema::parse(text).unwrap();
        assert_eq!(schema.name, "f");
        assert_eq!(schema.argument_names, ["xs", "n", "stride"]);
        assert_eq!(schema.argument_types, ["Tensor[]?", "int", "int[]"]);
        assert_eq!(schema.result_types, ["Tensor", "Tensor?"]);
    }

    #[test]
    fn refuses_other_text() {
        assert_eq!(Schema::parse("f(Tensor) -> Tensor"), None);
        assert_eq!(Schema::parse("f(Tensor x)"), None);
    }
}
