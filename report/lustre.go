package report

func lustreTables() []exported { return nil }
