"""The tables that pssp-opt adds to Optuna's. Times are Unix seconds on the database's clock."""

from sqlalchemy import Boolean, Column, Double, Integer, MetaData, String, Table, Text

metadata = MetaData()

format_version = Table("pssp_format", metadata, Column("version", Integer, nullable=False))

workers = Table(
    "pssp_workers",
    metadata,
    Column("worker_id", String(32), primary_key=True),
    Column("study_id", Integer, nullable=False, index=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("identity", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("grace", Double, nullable=False),
    Column("started", Double, nullable=False),
    Column("heartbeat", Double, nullable=False),
    Column("proposing_since", Double),
    Column("has_left", Boolean, nullable=False),
)
