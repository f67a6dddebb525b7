"""An adapter per service: AWS shapes and errors in, core types out."""
