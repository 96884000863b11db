package main

func compareCommands() []command { return nil }
