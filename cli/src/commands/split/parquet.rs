//! Turns finished folders into Parquet. A type's schema is known only once all its items are seen.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Result};
use foldhash::HashMap;
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, FixedLenByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use typestamp_core::item::{Item, Kind, Value};

use super::columns::{Column, Columns, unscaled};
use super::folders::Folder;
use crate::output::progress;
use crate::source::{FileArgs, Source};
use crate::workers::{cores, on_threads};

/// Of JSON. Each worker holds one row group in memory.
const ROW_GROUP_BYTES: usize = 8 << 20;

pub fn convert(folders: &[Folder]) -> Result<()> {
    let next = AtomicUsize::new(0);
    let bar = progress(Some(folders.iter().map(|folder| folder.items).sum())).with_message("as Parquet");
    let work = || {
        while let Some(folder) = folders.get(next.fetch_add(1, Relaxed)) {
            let mut columns = Columns::default();
            folder.files.iter().try_for_each(|file| {
                each_item(file, |item| {
                    columns.add(item);
                    Ok(())
                })
            })?;
            folder.files.iter().try_for_each(|file| convert_file(file, &columns, |items| bar.inc(items)))?;
        }
        Ok(())
    };
    on_threads(cores(), work).map(drop)
}

fn each_item(file: &Path, visit: impl FnMut(&Item<'_>) -> Result<()>) -> Result<()> {
    Source::file(file.to_str().context("the output folder's name must be UTF-8")?, &FileArgs::default(), None)?
        .each_in_order(visit)
}

fn convert_file(file: &Path, columns: &Columns, advance: impl Fn(u64)) -> Result<()> {
    let rest = columns.rest();
    let fields =
        columns.named().chain(rest.as_deref().map(|name| (name, Column::Json))).map(field).collect::<Result<_>>()?;
    let schema = Arc::new(Type::group_type_builder("item").with_fields(fields).build()?);
    let properties = Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    let mut writer = SerializedFileWriter::new(
        File::create(file.with_extension("").with_extension("parquet"))?,
        schema,
        properties,
    )?;
    let mut rows = String::new();
    each_item(file, |item| {
        rows.extend([item.json(), "\n"]);
        if rows.len() >= ROW_GROUP_BYTES {
            advance(write_row_group(&mut writer, columns, &rows)?);
            rows.clear();
        }
        Ok(())
    })?;
    if !rows.is_empty() {
        advance(write_row_group(&mut writer, columns, &rows)?);
    }
    writer.close()?;
    Ok(fs::remove_file(file)?)
}

fn field((name, column): (&str, Column)) -> Result<Arc<Type>> {
    let of = |physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    let builder = match column {
        Column::Text => of(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8),
        Column::Json => of(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::JSON),
        Column::Binary => of(Physical::BYTE_ARRAY),
        Column::Boolean => of(Physical::BOOLEAN),
        Column::Integer => of(Physical::INT64),
        Column::Decimal { scale } => of(Physical::FIXED_LEN_BYTE_ARRAY)
            .with_length(16)
            .with_converted_type(ConvertedType::DECIMAL)
            .with_precision(38)
            .with_scale(i32::try_from(scale)?),
    };
    Ok(Arc::new(builder.build()?))
}

/// The values of one column, each with its row. Rows without one are left out.
type Cells<V> = Vec<(usize, V)>;

fn write_row_group(writer: &mut SerializedFileWriter<File>, columns: &Columns, lines: &str) -> Result<u64> {
    let mut by_name: HashMap<&str, Cells<Value<'_>>> = columns.named().map(|(name, _)| (name, Vec::new())).collect();
    let (mut rests, has_rest, mut rows) = (Cells::new(), columns.rest().is_some(), 0);
    for line in lines.lines() {
        let item = Item::parse(line)?;
        for attribute in item.attributes().iter().filter(|attribute| attribute.value.kind() != Kind::Null) {
            let Some(cells) = by_name.get_mut(&*attribute.name) else { continue };
            // JSON can repeat a name. The rules see the first.
            if cells.last().is_none_or(|(row, _)| *row != rows) {
                cells.push((rows, attribute.value));
            }
        }
        if has_rest {
            rests.push((rows, item.without(|name| columns.has(name))));
        }
        rows += 1;
    }

    let mut group = writer.next_row_group()?;
    for (name, column) in columns.named() {
        let out = group.next_column()?.context("the schema has too few columns")?;
        write_column(out, column, rows, by_name.remove(name).unwrap_or_default())
            .with_context(|| format!("cannot write the attribute {name}"))?;
    }
    if let Some(out) = group.next_column()? {
        write::<ByteArrayType, _>(out, rows, rests, |rest| {
            Item::parse(&rest).ok().map(|rest| plain(|json| rest.write_plain(json)))
        })?;
    }
    group.close()?;
    Ok(rows as u64)
}

fn write_column(out: SerializedColumnWriter<'_>, column: Column, rows: usize, cells: Cells<Value<'_>>) -> Result<()> {
    match column {
        Column::Text => write::<ByteArrayType, _>(out, rows, cells, |value| Some(value.text()?.as_ref().into())),
        Column::Json => {
            write::<ByteArrayType, _>(out, rows, cells, |value| Some(plain(|json| value.write_plain(json))))
        }
        Column::Binary => write::<ByteArrayType, _>(out, rows, cells, |value| Some(value.binary()?.into())),
        Column::Boolean => write::<BoolType, _>(out, rows, cells, Value::boolean),
        Column::Integer => write::<Int64Type, _>(out, rows, cells, |value| value.text()?.parse().ok()),
        Column::Decimal { scale } => write::<FixedLenByteArrayType, _>(out, rows, cells, |value| {
            Some(unscaled(&value.text()?, scale)?.to_be_bytes().to_vec().into())
        }),
    }
}

fn plain(write: impl FnOnce(&mut String)) -> ByteArray {
    let mut json = String::new();
    write(&mut json);
    json.into_bytes().into()
}

fn write<T: DataType, V>(
    mut out: SerializedColumnWriter<'_>,
    rows: usize,
    cells: Cells<V>,
    convert: impl Fn(V) -> Option<T::T>,
) -> Result<()> {
    let (mut values, mut presence) = (Vec::with_capacity(cells.len()), vec![0; rows]);
    for (row, cell) in cells {
        presence[row] = 1;
        values.push(convert(cell).context("a value is not what its type tag says")?);
    }
    out.typed::<T>().write_batch(&values, Some(&presence), None)?;
    Ok(out.close()?)
}
