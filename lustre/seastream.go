package lustre

import (
	"context"
	"log/slog"

	"github.com/ibprof/ibprof/lustre/internal/feed"
	"github.com/ibprof/ibprof/lustre/internal/record"
)

type (
	// Record is one value of one metric at one time, from any of SeaStream's shapes.
	Record = record.Record
	// Tally counts the good and bad records of an input.
	Tally = record.Tally

	// Source is any input of records: a [File], [Plugin], [Listener], [RabbitMQ] or [Query].
	Source = feed.Source
	// File is a saved stream or standard input.
	File = feed.File
	// Plugin is a program that prints records.
	Plugin = feed.Plugin
	// Listener takes OpenTSDB puts, as telnet lines and as HTTP.
	Listener = feed.Listener
	// Query fetches a window from OpenTSDB.
	Query = feed.Query
	// RabbitMQ is an exchange to receive from or forward to.
	RabbitMQ = feed.RabbitMQ
	// OpenTSDB is a server to query or forward to.
	OpenTSDB = feed.OpenTSDB
	// Destination is a [RabbitMQ] or an [OpenTSDB].
	Destination = feed.Destination
	// PluginSettings holds the servers that a plugin's settings file names.
	PluginSettings = feed.PluginSettings
)

// Listen opens a port for OpenTSDB puts, on loopback unless address names a host.
func Listen(address string) (*Listener, error) { return feed.Listen(address) }

// ReadPluginSettings reads the JSON file that a plugin takes with -c. Printing the result shows no password.
func ReadPluginSettings(path string) (PluginSettings, error) { return feed.ReadPluginSettings(path) }

// Forward passes src's records to dst in the plugins' formats, until src or ctx ends.
func Forward(ctx context.Context, log *slog.Logger, src Source, dst Destination) (Tally, error) {
	return feed.Forward(ctx, log, src, dst)
}
