"""The bytes of records and schemes, one module a version. docs/formats.md specifies them."""
