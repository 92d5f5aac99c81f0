"""Which component a pod, a replica or a series belongs to."""

from casegraph.graph_model.pod_names import component_of as component_of
