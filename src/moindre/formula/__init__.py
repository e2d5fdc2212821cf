"""R's formula language: parser, term algebra and expressions."""
