package main

// commands lists the commands in the order of the help page.
func commands() []command {
	return []command{
		runCommand(), captureCommand(), startCommand(), stopCommand(), hookCommand(),
		reportCommand(), mergeCommand(), exportCommand(), listCommand(), pruneCommand(),
		demoCommand(), versionCommand(),
	}
}
