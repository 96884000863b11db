package main

import "slices"

// commands lists the commands in the order of the help page.
func commands() []command {
	return slices.Concat(
		[]command{runCommand(), captureCommand(), startCommand(), stopCommand(), hookCommand(), reportCommand()},
		compareCommands(),
		[]command{mergeCommand(), exportCommand(), listCommand(), pruneCommand()},
		fabricCommands(), lustreCommands(),
		[]command{metricsCommand(), serveCommand(), pushCommand()},
		ibmonCommands(), adminCommands(),
		[]command{demoCommand(), versionCommand()},
	)
}
