"""Tools' JSON Schemas, in the forms that providers take."""
