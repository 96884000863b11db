package main

func ibmonCommands() []command { return nil }
