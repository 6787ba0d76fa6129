//! Arrow IPC (Feather) files: each record batch is a block, decoded whole.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow_ipc::{Block, Field, Message, root_as_footer, root_as_message};
use arrow_schema::SchemaRef;

use super::file::SharedFile;
use super::{ColumnReader, Projection};
use crate::{Error, Result, schema};

/// The first and the last bytes of an IPC file.
pub(super) const MAGIC: &[u8] = b"ARROW1";
/// The first bytes of an IPC stream, and of each message since Arrow 0.15.
pub(super) const CONTINUATION: &[u8] = &[0xff; 4];

/// A parsed footer, with the dictionaries of the projected columns.
pub(crate) struct Footer {
    schema: SchemaRef,
    blocks: Vec<Block>,
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

impl Footer {
    pub fn read(file: &SharedFile, columns: &[String]) -> Result<Self> {
        let trailer = file.tail(10)?.try_into().map_err(|_| damaged("footer"))?;
        let bytes = file.tail(read_footer_length(trailer)? as u64 + 10)?;
        let footer = root_as_footer(&bytes).map_err(|_| damaged("footer"))?;
        let stored = footer.schema().ok_or_else(|| damaged("schema"))?;
        if !stored.endianness().equals_to_target_endianness() {
            return Err(Error::unreadable("it was written with the other byte order"));
        }
        let schema = Arc::new(try_fb_to_schema(stored)?);

        let mut wanted = HashSet::new();
        for position in schema::positions(&schema, columns)? {
            let fields = stored.fields().ok_or_else(|| damaged("schema"))?;
            dictionary_ids(fields.get(position), &mut wanted);
        }
        let mut dictionaries = HashMap::new();
        for block in footer.dictionaries().into_iter().flatten() {
            let header = file.read(header_range(block))?;
            let message = parse(&header)?;
            let batch =
                message.header_as_dictionary_batch().ok_or_else(|| damaged("dictionary"))?;
            if wanted.contains(&batch.id()) {
                let body = read_body(file, block)?;
                read_dictionary(&body, batch, &schema, &mut dictionaries, &message.version())?;
            }
        }
        let blocks = footer.recordBatches().into_iter().flatten().copied().collect();
        Ok(Self { schema, blocks, dictionaries: Arc::new(dictionaries) })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    pub fn block_rows(&self, file: &SharedFile) -> Result<Vec<u64>> {
        let rows = |block| {
            let header = file.read(header_range(block))?;
            let batch = parse(&header)?.header_as_record_batch();
            batch.and_then(|batch| batch.length().try_into().ok()).ok_or_else(|| damaged("batch"))
        };
        self.blocks.iter().map(rows).collect()
    }

    /// A reader for each projected column, which yields `rows` of `block` at once.
    pub fn readers(
        &self,
        file: &SharedFile,
        projection: &Projection,
        block: usize,
        rows: Range<usize>,
    ) -> Result<Vec<ColumnReader>> {
        let block = &self.blocks[block];
        let header = Buffer::from_vec(file.read(header_range(block))?);
        let body = read_body(file, block)?;
        let reader = |position: usize| {
            let (header, body, rows) = (header.clone(), body.clone(), rows.clone());
            let (schema, dictionaries) = (self.schema(), Arc::clone(&self.dictionaries));
            let decode = move || {
                let message = parse(&header)?;
                let batch = message.header_as_record_batch().ok_or_else(|| damaged("batch"))?;
                let (only, version) = ([position], message.version());
                let batch =
                    read_record_batch(&body, batch, schema, &dictionaries, Some(&only), &version)?;
                Ok(batch.column(0).slice(rows.start, rows.len()))
            };
            ColumnReader { cost: 0, chunks: Box::new(std::iter::once_with(decode)) }
        };
        Ok(schema::positions(&self.schema, &projection.names)?.into_iter().map(reader).collect())
    }
}

fn dictionary_ids(field: Field<'_>, ids: &mut HashSet<i64>) {
    ids.extend(field.dictionary().map(|encoding| encoding.id()));
    for child in field.children().into_iter().flatten() {
        dictionary_ids(child, ids);
    }
}

/// Negative numbers in a damaged block become ranges that the file refuses.
fn header_range(block: &Block) -> Range<u64> {
    let start = block.offset() as u64;
    start..start.saturating_add(block.metaDataLength() as u64)
}

fn read_body(file: &SharedFile, block: &Block) -> Result<Buffer> {
    let start = header_range(block).end;
    Ok(Buffer::from_vec(file.read(start..start.saturating_add(block.bodyLength() as u64))?))
}

/// Parses a message that follows its four-byte length.
fn parse(header: &[u8]) -> Result<Message<'_>> {
    let message = header.strip_prefix(CONTINUATION).unwrap_or(header).get(4..);
    message.and_then(|bytes| root_as_message(bytes).ok()).ok_or_else(|| damaged("message"))
}

fn damaged(what: &str) -> Error {
    Error::unreadable(format_args!("an Arrow IPC {what} is damaged"))
}
