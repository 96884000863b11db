package main

func fabricCommands() []command { return nil }
