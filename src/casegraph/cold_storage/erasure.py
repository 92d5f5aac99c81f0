"""What the keeper of tasks still imports."""

from typing import Any

Receipt = Any
