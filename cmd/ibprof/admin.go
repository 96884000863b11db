package main

func adminCommands() []command {
	return []command{doctorCommand(), finishCommand(), manualCommand(), completionCommand()}
}
