"""Reading a file into a typed table, without guessing in silence."""

from typing import BinaryIO

from plurisk.core.cohort.reading.options import ReadAs, Reading, ReadOptions
from plurisk.core.limits import Limits

__all__ = ["ReadAs", "ReadOptions", "Reading", "read_table"]


def read_table(source: BinaryIO, name: str, options: ReadOptions, limits: Limits) -> Reading:
    """Read a seekable file. `name` is the user's name for it, which may be wrong about the format."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    from plurisk.core.cohort.table import ColumnType, Table
    from plurisk.core.errors import InputError

    source.seek(0)
    parquet = source.read(4) == b"PAR1"
    source.seek(0)
    try:
        convert = pa.csv.ConvertOptions(strings_can_be_null=True)
        data = pa.parquet.read_table(source) if parquet else pa.csv.read_csv(source, convert_options=convert)
    except pa.ArrowException:
        raise InputError("The file can't be read as CSV or Parquet.") from None
    limits.enforce("max_rows", data.num_rows, "rows in a dataset")
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in data.schema.types]
    columns = [c.cast(pa.float64() if n else pa.string()) for c, n in zip(data.columns, numeric, strict=True)]
    types: list[ColumnType] = ["numeric" if n else "categorical" for n in numeric]
    table = Table.of(pa.table(columns, names=data.column_names), types)
    return Reading(table, ReadAs(format="parquet" if parquet else "csv"), [])
