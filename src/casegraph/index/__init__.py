"""A process's searchable copy of a tenant.

Ask `tenant.Index` for a view, and a `scene.SceneView` for searches and listings. What comes back is
plain data. Only this package knows a segment's columns, and import-linter holds that.
"""
