"""From run records to scores, tables, reports and dashboards."""
