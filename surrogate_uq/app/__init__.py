"""Study file, tables, saved models, report and command line."""
