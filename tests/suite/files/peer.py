"""`write` puts a file of each format in theirs/, and `check` expects the same records in ours/. Both list the files."""

import csv
import gzip
import io
import json
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = ["plain", 'a "quote", a comma', "two\nlines", "김철수 😀", " spaces ", "<&>\\\t", None]
ROWS = [
    {
        "id": n,
        "text": TEXTS[n % len(TEXTS)],
        "amount": Decimal(f"{n - 100}12345678901234567.{n:04}"),
        "ratio": n / 7,
        "flag": n % 2 == 0,
        "day": date(1969, 12, 1) + timedelta(n) if n % 5 else None,
        "at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=n * 1234567),
    }
    for n in range(300)
]
PARSERS = {
    "id": int,
    "text": str,
    "amount": Decimal,
    "ratio": float,
    "flag": lambda value: value in (True, "true"),
    "day": date.fromisoformat,
    "at": datetime.fromisoformat,
}
ONLY_IN_PARQUET = {
    "small": pa.array([Decimal("-1.5")] * 300, pa.decimal128(5, 1)),
    "unsigned": pa.array([2**64 - 1] * 300, pa.uint64()),
    "word": pa.array([2**32 - 1] * 300, pa.uint32()),
    "bytes": pa.array([b"\x00\xff"] * 300),
    "clock": pa.array([time(1, 2, 3, 4000)] * 300, pa.time32("ms")),
    "local": pa.array([datetime.fromisoformat("2026-01-02T03:04:05.000006")] * 300, pa.timestamp("ns")),
}
TABLE = pa.table({**pa.Table.from_pylist(ROWS).to_pydict(), **ONLY_IN_PARQUET})
NAMES = ["a.csv", "a.tsv.gz", "a.json", "a.jsonl.zst", "a.xml", "snappy.parquet", "zstd.parquet"]


def encode(name):
    if "sv" in name:
        out = io.StringIO()
        writer = csv.DictWriter(out, PARSERS, dialect="excel" if ".csv" in name else "excel-tab")
        writer.writeheader()
        writer.writerows(ROWS)
        return out.getvalue()
    if ".jsonl" in name:
        return "".join(json.dumps(row, default=str) + "\n" for row in ROWS)
    if ".json" in name:
        return json.dumps(ROWS, default=str, indent=2)
    root = ElementTree.Element("rows")
    for row in ROWS:
        record = ElementTree.SubElement(root, "row")
        for column, value in row.items():
            if value is not None:
                ElementTree.SubElement(record, column).text = str(value)
    return ElementTree.tostring(root, encoding="unicode")


def decode(name, text):
    if "sv" in name:
        return csv.DictReader(io.StringIO(text, newline=""), dialect="excel" if ".csv" in name else "excel-tab")
    if ".jsonl" in name:
        return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]
    if ".json" in name:
        return json.loads(text, parse_float=Decimal)
    return [{field.tag: field.text for field in record} for record in ElementTree.fromstring(text)]


def write(name):
    if name == "snappy.parquet":
        pq.write_table(TABLE, f"theirs/{name}", row_group_size=110, data_page_size=200, write_batch_size=16)
    elif name == "zstd.parquet":
        options = {"use_dictionary": False, "data_page_version": "2.0", "store_decimal_as_integer": True}
        pq.write_table(TABLE, f"theirs/{name}", compression="zstd", **options)
    else:
        with pa.output_stream(f"theirs/{name}") as out:
            out.write(encode(name).encode())


def check(name):
    path = Path("ours", name)
    if name.endswith("parquet"):
        assert pq.ParquetFile(path).read().to_pylist() == TABLE.to_pylist(), name
        assert pq.read_metadata(path).row_group(0).column(0).compression == path.stem.upper()
        return
    content = gzip.decompress(path.read_bytes()) if name.endswith("gz") else pa.input_stream(str(path)).read()
    rows = decode(name, content.decode())
    typed = [{key: None if value in (None, "") else PARSERS[key](value) for key, value in row.items()} for row in rows]
    assert typed == ROWS, name


Path("theirs").mkdir(exist_ok=True)
pq.write_table(pa.table({"tags": [[1, 2]], "id": [7]}), "theirs/nested.parquet")
for each in NAMES:
    {"write": write, "check": check}[sys.argv[1]](each)
    print(each)
