/* The schema that keyhole's own writers give to metadata records. */
#pragma once

/* HoodieMetadataRecord, with the fields and union branches of table version 9, as JSON.
 * Readers never assume it: they decode with the schema that each file carries. */
extern const char hudi_metadata_schema[];
