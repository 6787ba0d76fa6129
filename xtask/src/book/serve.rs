//! Showing the built site on this machine.

use std::fs::File;
use std::path::Path;

use anyhow::anyhow;
use tiny_http::{Header, Response, Server};

pub fn serve(site: &Path, port: u16) -> anyhow::Result<()> {
    let server =
        Server::http(("127.0.0.1", port)).map_err(|error| anyhow!("port {port}: {error}"))?;
    println!("Serving it at http://{}; Ctrl-C stops", server.server_addr());
    for request in server.incoming_requests() {
        let address = request.url().split('?').next().unwrap_or_default();
        let mut path = site.join(address.trim_start_matches('/'));
        if path.is_dir() {
            path.push("index.html");
        }
        let inside = path.canonicalize().ok().filter(|path| path.starts_with(site));
        let response = match inside.and_then(|path| File::open(path).ok()) {
            Some(file) => {
                let kind = mime_guess::from_path(path).first_or_octet_stream();
                let header = Header::from_bytes("Content-Type", kind.as_ref());
                Response::from_file(file)
                    .with_header(header.map_err(|()| anyhow!("bad type {kind}"))?)
                    .boxed()
            }
            None => Response::from_string("Not found").with_status_code(404).boxed(),
        };
        if let Err(error) = request.respond(response) {
            eprintln!("{error}");
        }
    }
    Ok(())
}
