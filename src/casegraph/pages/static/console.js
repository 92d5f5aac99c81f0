// Shortcuts and small comforts. Every screen works without this file.
