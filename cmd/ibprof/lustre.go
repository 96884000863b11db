package main

func lustreCommands() []command { return nil }
