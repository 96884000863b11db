package wire

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// cursor reads the syntax that JSON and printed Python dicts share, and each
// one's way to quote. After a mistake it is broken, and reads nothing more.
type cursor struct {
	text   []byte
	pos    int
	broken bool
}

// next returns the next byte that is not white space, or 0.
func (c *cursor) next() byte {
	if c.broken {
		return 0
	}
	for i, b := range c.text[c.pos:] {
		if b > ' ' {
			c.pos += i
			return b
		}
	}
	return 0
}

func (c *cursor) expect(b byte) {
	if c.next() == b {
		c.pos++
	} else {
		c.broken = true
	}
}

// item reports whether another member or element precedes the closing bracket.
// It takes the opening bracket, the comma or the closing bracket.
func (c *cursor) item(first bool, closing byte) bool {
	if first {
		c.expect(closing - 2) // '{' and '[' both lie two below their partners
	} else if c.next() != closing {
		c.expect(',')
	}
	if c.next() == closing {
		c.pos++
		return false
	}
	return !c.broken
}

func (c *cursor) key() []byte {
	key := c.scalar()
	c.expect(':')
	return key
}

// scalar returns a string's content or a bare word, and nil for null and None.
func (c *cursor) scalar() []byte {
	b := c.next()
	if (b == 'u' || b == 'b') && c.pos+1 < len(c.text) && isQuote(c.text[c.pos+1]) {
		c.pos++
		b = c.text[c.pos]
	}
	if isQuote(b) {
		return c.quoted(b)
	}
	start := c.pos
	for c.pos < len(c.text) && isWord(c.text[c.pos]) {
		c.pos++
	}
	word := c.text[start:c.pos]
	if len(word) == 0 {
		c.broken = true
	}
	if string(word) == "null" || string(word) == "None" {
		return nil
	}
	if n := len(word); n > 1 && word[n-1] == 'L' && word[n-2] <= '9' {
		return word[:n-1] // a Python 2 long
	}
	return word
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

func isWord(b byte) bool {
	return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b == '.' || b == '-' || b == '+'
}

func (c *cursor) quoted(quote byte) []byte {
	start, plain := c.pos+1, true
	for i := plainRun(c.text, start); i < len(c.text); i++ {
		switch c.text[i] {
		case '\\':
			plain = false
			i++
		case quote:
			c.pos = i + 1
			if plain {
				return c.text[start:i]
			}
			return c.unescape(c.text[start:i])
		}
	}
	c.broken = true
	return nil
}

func (c *cursor) unescape(raw []byte) []byte {
	out := make([]byte, 0, len(raw))
	for s := string(raw); s != ""; {
		if s[0] != '\\' {
			out, s = append(out, s[0]), s[1:]
			continue
		}
		if isQuote(s[1]) || s[1] == '/' {
			out, s = append(out, s[1]), s[2:]
			continue
		}
		if r, ok := surrogates(s); ok {
			out, s = utf8.AppendRune(out, r), s[12:]
			continue
		}
		r, _, rest, err := strconv.UnquoteChar(s, 0)
		if err != nil {
			c.broken = true
			return nil
		}
		out, s = utf8.AppendRune(out, r), rest
	}
	return out
}

// surrogates reads a character that JSON spells as two escapes.
func surrogates(s string) (rune, bool) {
	if len(s) < 12 || s[:2] != `\u` || s[6:8] != `\u` {
		return 0, false
	}
	high, err1 := strconv.ParseUint(s[2:6], 16, 16)
	low, err2 := strconv.ParseUint(s[8:12], 16, 16)
	r := utf16.DecodeRune(rune(high), rune(low))
	return r, err1 == nil && err2 == nil && r != utf8.RuneError
}

// skip steps over one value of any type. The framer has bounded its depth.
func (c *cursor) skip() {
	switch c.next() {
	case '{':
		for first := true; c.item(first, '}'); first = false {
			c.key()
			c.skip()
		}
	case '[':
		for first := true; c.item(first, ']'); first = false {
			c.skip()
		}
	default:
		c.scalar()
	}
}
