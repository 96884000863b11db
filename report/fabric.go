package report

func fabricTables() []exported { return nil }
