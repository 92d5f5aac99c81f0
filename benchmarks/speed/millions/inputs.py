"""The workload as Parquet files with vectors, made a chunk at a time and never held whole."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import workload

from speed.millions import blocks
from speed.millions.blocks import Cases, Lists
from speed.millions.vectors import Vectors

VECTOR_COLUMN = "vector"
_ID_DIGITS = 8


def write_chunk(path: Path, start: int, stop: int, vectors: Vectors) -> None:
    words = pa.array(workload.world().words)
    kept = vectors.room_for(start, stop)

    def with_vectors(cases: Cases) -> pa.Table:
        first = cases.numbers[0] - start
        own = kept[first : first + len(cases.numbers)]
        own[:] = cases.vectors()
        column = pa.FixedSizeListArray.from_arrays(own.ravel(), workload.WIDTH)
        return _table(words, cases).append_column(VECTOR_COLUMN, column)

    pq.write_table(
        pa.concat_tables(blocks.for_each_block(with_vectors, start, stop)),
        path,
        row_group_size=workload.BLOCK,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
    )


def _table(words: pa.Array, cases: Cases) -> pa.Table:
    numbers = pa.array(cases.numbers).cast(pa.string())
    causes = pa.array(cases.cause).cast(pa.string())
    times = pa.array(int(workload.START.timestamp()) + 60 * cases.numbers, pa.timestamp("s"))
    conditions = {
        **cases.measured,
        "site": pa.array(blocks.SITES).take(cases.site),
        "version": pa.array(blocks.VERSIONS).take(cases.version),
        "alerts": _named(cases.alerts, pa.array(blocks.ALERTS)),
    }
    columns = {
        "id": _joined("case-", pc.ascii_lpad(numbers, _ID_DIGITS, "0")),
        "scene": pa.repeat(workload.SCENE, len(numbers)),
        "time": _joined(pc.replace_substring(times.cast(pa.string()), " ", "T"), "+00:00"),
        "text": _joined(pc.binary_join(_named(cases.words, words), " "), ". Ticket ", numbers),
        "conditions": pa.table(conditions).to_struct_array(),
        "cause": _joined("cause ", causes),
        "action": _joined("repair ", causes),
    }
    return pa.table(columns)


def _named(lists: Lists, names: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(lists.starts, names.take(lists.items))


def _joined(*pieces: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")
