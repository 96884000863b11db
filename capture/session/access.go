package session

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Access says who may read a private session besides the account that writes it.
type Access struct {
	// Owner is the user id of the job's owner; negative if unknown.
	Owner int `json:"owner"`
	// Admins is the id of a group of administrators; negative for none.
	Admins int `json:"admins"`
}

const aclAttribute = "system.posix_acl_access"

// grant lets the readers into the folder through a POSIX ACL, which unlike
// ownership gives them no way to change what root writes to. On a file system
// without ACLs the folder stays closed until HandOver.
func (a Access) grant(root *os.Root) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Chmod(0o700); err != nil {
		return err
	}
	if err := unix.Fsetxattr(int(dir.Fd()), aclAttribute, a.acl(), 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("set the ACL of %s: %w", root.Name(), err)
	}
	return nil
}

// acl encodes the list as the kernel's posix_acl_xattr structures.
func (a Access) acl() []byte {
	const (
		version                                                        = 2
		tagOwner, tagUser, tagOwningGroup, tagGroup, tagMask, tagOther = 1, 2, 4, 8, 16, 32
		all, readAndEnter, noID                                        = 7, 5, -1
	)
	le := binary.LittleEndian
	list := le.AppendUint32(nil, version)
	add := func(tag, permissions uint16, id int) {
		list = le.AppendUint32(le.AppendUint16(le.AppendUint16(list, tag), permissions), uint32(id))
	}
	add(tagOwner, all, noID)
	if a.Owner >= 0 {
		add(tagUser, readAndEnter, a.Owner)
	}
	add(tagOwningGroup, 0, noID)
	if a.Admins >= 0 {
		add(tagGroup, readAndEnter, a.Admins)
	}
	add(tagMask, readAndEnter, noID)
	add(tagOther, 0, noID)
	return list
}

// HandOver gives a finished session to the job's owner where the file system
// has no ACLs. From then on the folder is the user's, and Join refuses it.
func (s *Session) HandOver(a Access) error {
	dir, err := s.root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := unix.Fgetxattr(int(dir.Fd()), aclAttribute, nil); !errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	if a.Admins >= 0 {
		err = dir.Chmod(0o750)
	}
	return errors.Join(err, dir.Chown(a.Owner, a.Admins))
}
