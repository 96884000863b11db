package main

func adminCommands() []command { return nil }
