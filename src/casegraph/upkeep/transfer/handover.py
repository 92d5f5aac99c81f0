"""Where erasure finds the notes of a move."""

from casegraph.cold_storage.handover import Handover as Handover
