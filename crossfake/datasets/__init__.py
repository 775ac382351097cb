"""A folder or a CSV file becomes labelled clips with chosen frames."""
