"""What keeps a model of records from looking better, or surer, than it is."""
