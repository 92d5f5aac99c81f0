"""The cold tier: Parquet files, their manifest, moves between tiers, and erasure."""
