"""Reads cases from JSON Lines, CSV, xlsx and Parquet files."""

from casegraph.case_files.case_file import CaseFile
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.sent_file import SentFile

__all__ = ["CaseFile", "ColumnReport", "ReadOptions", "Row", "SentFile"]
