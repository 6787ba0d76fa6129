//! Checking the built pages, as mdBook lets a broken link or include pass.

use std::fs::read_to_string;
use std::path::Path;

use regex::Regex;

/// Fails on a link to nothing, on anything loaded from a network, and on an unexpanded include.
pub fn check(site: &Path) -> anyhow::Result<()> {
    let reference = Regex::new(r#"<(\w+)\s[^>]*?\b(?:href|src)="([^"]*)""#)?;
    let mut faults = Vec::new();
    for page in walkdir::WalkDir::new(site) {
        let page = page?.into_path();
        // The 404 page is served at any address, so its links are absolute.
        if page.extension() != Some("html".as_ref()) || page.ends_with("404.html") {
            continue;
        }
        let html = read_to_string(&page)?;
        if html.contains("{{#include") {
            faults.push(format!("{}: an include is missing", page.display()));
        }
        for (_, [tag, address]) in reference.captures_iter(&html).map(|found| found.extract()) {
            if let Some(fault) = fault(&page, tag, address) {
                faults.push(format!("{}: {address} {fault}", page.display()));
            }
        }
    }
    anyhow::ensure!(faults.is_empty(), "the book is broken:\n{}", faults.join("\n"));
    Ok(())
}

fn fault(page: &Path, tag: &str, address: &str) -> Option<&'static str> {
    if address.contains("//") {
        return (tag != "a").then_some("loads from a network");
    }
    let (file, anchor) = address.split_once('#').unwrap_or((address, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if !target.is_file() {
        return Some("does not exist");
    }
    let has_anchor = |html: String| html.contains(&format!("id=\"{anchor}\""));
    (!anchor.is_empty() && !read_to_string(target).is_ok_and(has_anchor))
        .then_some("has no such anchor")
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_fault_fails() {
        let shell = xshell::Shell::new().unwrap();
        let site = shell.create_temp_dir().unwrap();
        let check = |html: &str| {
            shell.write_file(site.path().join("a.html"), format!("<p id=\"top\">{html}")).unwrap();
            super::check(site.path()).is_ok()
        };
        assert!(check(r#"<a href="a.html#top"> <a href="https://example.com">"#));
        assert!(!check(r#"<a href="b.html">"#));
        assert!(!check(r##"<a href="#bottom">"##));
        assert!(!check(r#"<script defer src="https://example.com/a.js">"#));
        assert!(!check("{{#include gone.snap}}"));
    }
}
