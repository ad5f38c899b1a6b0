//! SigMF recordings: raw samples in a .sigmf-data file, described by the JSON of a .sigmf-meta file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::encoding::Integer;
use super::source::Source;
use super::{Encoding, Header, MAX_CHANNELS, Metadata, Number, Timeline, WriteOptions};

const MAX_METADATA_BYTES: u64 = 64 << 20;
const VERSION: &str = "1.2.0";

const DATATYPE: &str = "core:datatype";
const CHANNELS: &str = "core:num_channels";
const RATE: &str = "core:sample_rate";
const FREQUENCY: &str = "core:frequency";
const OFFSET: &str = "core:offset";
const START: &str = "core:sample_start";
const COUNT: &str = "core:sample_count";
const GLOBAL_INDEX: &str = "core:global_index";
const HEADER_BYTES: &str = "core:header_bytes";
const TRAILING_BYTES: &str = "core:trailing_bytes";
const DATASET: &str = "core:dataset";
/// These describe the input's files, and would be false of any others.
const OF_THE_FILES: [&str; 7] = [
    DATASET,
    TRAILING_BYTES,
    "core:sha512",
    "core:metadata_only",
    "core:collection",
    "core:data_doi",
    "core:meta_doi",
];

type Object = Map<String, Value>;

/// The contents of a .sigmf-meta file.
#[derive(Clone, Debug, Default)]
pub struct Description {
    global: Object,
    captures: Vec<Object>,
    annotations: Vec<Object>,
}

pub fn meta_path(path: &Path) -> PathBuf {
    path.with_extension("sigmf-meta")
}

pub fn data_path(path: &Path) -> PathBuf {
    path.with_extension("sigmf-data")
}

/// Opens the recording that `path` is either file of. The source holds the samples only, from the offset
/// that is returned.
pub fn open(path: &Path) -> Result<(Source, Header, u64)> {
    let meta = meta_path(path);
    let description = Description::read(&meta).with_context(|| meta.display().to_string())?;
    let Description { global, captures, .. } = &description;
    let data = match global.get(DATASET).and_then(Value::as_str) {
        Some(name) if Path::new(name).file_name() == Some(name.as_ref()) => {
            meta.with_file_name(name)
        }
        Some(name) => bail!("{DATASET} is {name:?}, but must be a file's name, with no folder"),
        None => data_path(path),
    };
    let mut headers = captures.iter().map(|capture| count(capture, HEADER_BYTES));
    let start = headers.next().transpose()?.flatten().unwrap_or(0);
    for bytes in headers {
        ensure!(
            bytes?.unwrap_or(0) == 0,
            "it has {HEADER_BYTES} between its samples, which is not read"
        );
    }
    let trailing = count(global, TRAILING_BYTES)?.unwrap_or(0);
    let source =
        Source::part(&data, start, trailing).with_context(|| data.display().to_string())?;

    let datatype = global.get(DATATYPE).and_then(Value::as_str);
    let datatype = datatype.with_context(|| format!("its metadata has no {DATATYPE}"))?;
    let encoding = encoding(datatype).with_context(|| {
        format!("{DATATYPE} is {datatype:?}, not a type such as cf32_le or cu8")
    })?;
    let channels = count(global, CHANNELS)?.unwrap_or(1);
    ensure!(
        (1..=MAX_CHANNELS.into()).contains(&channels),
        "{CHANNELS} is {channels}, but must be 1 to {MAX_CHANNELS}"
    );
    let rate = |rate: &Value| {
        let hertz = rate.as_f64().filter(|&hertz| hertz > 0.0);
        hertz.with_context(|| format!("{RATE} is {rate}, but must be a number above 0"))
    };
    let rate = global.get(RATE).filter(|rate| !rate.is_null()).map(rate).transpose()?;

    let mut header = Header::of_raw(encoding, source.size().map(|size| size - start))?;
    header.interleave(channels as usize)?;
    Ok((source, Header { rate, metadata: Metadata::Sigmf(Arc::new(description)), ..header }, start))
}

fn count(object: &Object, key: &str) -> Result<Option<u64>> {
    let whole = |value: &Value| {
        let float = value.as_f64().filter(|&float| float >= 0.0 && float.fract() == 0.0);
        let whole = value.as_u64().or(float.map(|float| float as u64));
        whole.with_context(|| format!("{key} is {value}, but must be a whole number"))
    };
    object.get(key).filter(|value| !value.is_null()).map(whole).transpose()
}

fn encoding(datatype: &str) -> Option<Encoding> {
    let (name, order) = datatype.split_once('_').unwrap_or((datatype, ""));
    let integer = |bytes, signed| Number::Integer(Integer { bytes, signed, scaled: true });
    let number = match name.strip_prefix(['c', 'r'])? {
        "f32" => Number::F32,
        "f64" => Number::F64,
        "i32" => integer(4, true),
        "u32" => integer(4, false),
        "i16" => integer(2, true),
        "u16" => integer(2, false),
        "i8" => integer(1, true),
        "u8" => integer(1, false),
        _ => return None,
    };
    matches!(order, "" | "le" | "be")
        .then(|| Encoding::new(number, name.starts_with('c'), order == "be"))
}

fn datatype(Encoding { number, complex, .. }: Encoding) -> String {
    let letter = match number {
        Number::Integer(Integer { signed: true, .. }) => 'i',
        Number::Integer(_) => 'u',
        _ => 'f',
    };
    let order = if number.bytes() > 1 { "_le" } else { "" };
    format!("{}{letter}{}{order}", if complex { 'c' } else { 'r' }, 8 * number.bytes())
}

impl Description {
    fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_METADATA_BYTES + 1).read_to_end(&mut bytes)?;
        let limit = MAX_METADATA_BYTES >> 20;
        ensure!(bytes.len() as u64 <= MAX_METADATA_BYTES, "it passes the limit of {limit} MiB");
        let mut root: Object = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
        let mut segments = |key: &str| {
            let segments =
                serde_json::from_value::<Option<_>>(root.remove(key).unwrap_or_default());
            segments.map(Option::unwrap_or_default).with_context(|| format!("{key:?} is damaged"))
        };
        let (captures, annotations) = (segments("captures")?, segments("annotations")?);
        let Some(Value::Object(global)) = root.remove("global") else {
            bail!("it has no \"global\" object")
        };
        let mut extensions =
            global.get("core:extensions").and_then(Value::as_array).into_iter().flatten();
        if let Some(extension) = extensions.find(|extension| extension["optional"] == false) {
            bail!(
                "it requires the extension {}, which is not read; if the samples are plain, mark it optional",
                extension["name"]
            );
        }
        Ok(Self { global, captures, annotations })
    }

    /// The description of what is written: the input's, with all that the filter changes.
    pub(super) fn of_output(
        encoding: Encoding,
        channels: usize,
        options: &WriteOptions,
    ) -> Result<Self> {
        let mut description = match &options.metadata {
            Metadata::Sigmf(input) => Self::clone(input),
            _ => Self::default(),
        };
        if description.captures.is_empty() {
            let start = count(&description.global, OFFSET)?.unwrap_or(0);
            description.captures.push(Object::from_iter([(START.into(), start.into())]));
        }
        description.follow_shift(options)?;
        description.follow_timeline(options.timeline)?;

        let global = &mut description.global;
        global.retain(|key, _| !OF_THE_FILES.contains(&key.as_str()));
        global.entry("core:version").or_insert(VERSION.into());
        global.insert(DATATYPE.into(), datatype(encoding).into());
        global.extend(options.output_rate().map(|rate| (RATE.into(), rate.into())));
        if channels > 1 || global.contains_key(CHANNELS) {
            global.insert(CHANNELS.into(), channels.into());
        }
        Ok(description)
    }

    /// What was below the centre by the shift is now at it. An annotation's edges are radio frequencies, which
    /// stay, unless its capture has no centre.
    fn follow_shift(&mut self, options: &WriteOptions) -> Result<()> {
        let add = |object: &mut Object, key: &str, sign: f64| -> Result<()> {
            if let Some(hertz) =
                object.get(key).and_then(Value::as_f64).filter(|_| options.shift != 0.0)
            {
                ensure!(options.rate.is_some(), "{key} cannot follow a shift without --rate");
                object[key] = (hertz + sign * options.shift).into();
            }
            Ok(())
        };
        for annotation in &mut self.annotations {
            let start = count(annotation, START)?;
            let before = |capture: &Object| count(capture, START).is_ok_and(|own| own <= start);
            let capture = &self.captures[self.captures.partition_point(before).saturating_sub(1)];
            if !capture.get(FREQUENCY).is_some_and(Value::is_number) {
                add(annotation, "core:freq_lower_edge", 1.0)?;
                add(annotation, "core:freq_upper_edge", 1.0)?;
            }
        }
        self.captures.iter_mut().try_for_each(|capture| add(capture, FREQUENCY, -1.0))
    }

    /// Indices count from `core:offset` at the first sample.
    fn follow_timeline(&mut self, timeline: Timeline) -> Result<()> {
        let offset = count(&self.global, OFFSET)?;
        let (old, new) = (offset.unwrap_or(0), timeline.length(offset.unwrap_or(0)));
        let index = |index: u64| match index.checked_sub(old) {
            Some(inside) => new.saturating_add(timeline.index(inside)),
            None => timeline.index(index),
        };
        self.global.extend(offset.map(|_| (OFFSET.into(), new.into())));
        for capture in &mut self.captures {
            capture.remove(HEADER_BYTES);
            if let Some(start) = count(capture, START)? {
                // A capture from the first input also covers any outputs before that.
                let is_first = start == 0 || start == old;
                capture[START] =
                    if is_first { timeline.length(start) } else { index(start) }.into();
            }
            if let Some(count) = count(capture, GLOBAL_INDEX)? {
                capture[GLOBAL_INDEX] = timeline.length(count).into();
            }
        }
        for annotation in &mut self.annotations {
            let Some(start) = count(annotation, START)? else { continue };
            annotation[START] = index(start).into();
            if let Some(count) = count(annotation, COUNT)? {
                let length = index(start.saturating_add(count)).saturating_sub(index(start));
                annotation[COUNT] = length.max(count.min(1)).into();
            }
        }
        Ok(())
    }

    pub(super) fn to_json(&self) -> String {
        let Self { global, captures, annotations } = self;
        format!(
            "{:#}\n",
            json!({ "global": global, "captures": captures, "annotations": annotations })
        )
    }
}
