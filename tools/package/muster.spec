# The programs are finished, and stripping them again would spoil their search paths.
%global __os_install_post %{nil}
%global _build_id_links none
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
# RHEL 7 cannot read a newer compression.
%global _binary_payload w6.gzdio
%global daemons muster-controller.service muster-agent.service muster-web.service

Name: muster
Version: %{muster_version}
Release: 1
Summary: MPI launcher and batch system for Linux clusters
License: unspecified
# It carries its libraries, and must neither ask for them nor offer them to other packages.
AutoReqProv: no
Requires: glibc >= 2.17

%description
Muster launches, queues and explains parallel jobs. It runs inside a site's
Slurm or PBS as an ordinary user, or is itself the batch system.

%install
mkdir -p %{buildroot}/usr/lib64/security
tar --extract --same-permissions --strip-components=1 --file '%{muster_tarball}' -C %{buildroot}/usr
rm -r %{buildroot}/usr/share/muster
ln -s ../../libexec/muster/pam_muster.so %{buildroot}/usr/lib64/security

%files
/usr/bin/muster*
/usr/lib/systemd/logind.conf.d/muster.conf
/usr/lib/systemd/system/mount.d/muster.conf
/usr/lib/systemd/system/muster-*
/usr/lib/tmpfiles.d/muster.conf
/usr/lib64/security/pam_muster.so
/usr/libexec/muster
/usr/share/bash-completion/completions/muster*
/usr/share/doc/muster
/usr/share/fish/vendor_completions.d/muster*
/usr/share/man/man*/muster*
/usr/share/zsh/site-functions/_muster

# Nothing is enabled, since only the administrator knows what part this host has.
%post
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  systemctl kill --kill-who=main --signal=HUP systemd-logind.service 2>/dev/null || :
  [ "$1" -eq 1 ] || systemctl try-restart %{daemons} || :
fi

# Running jobs are left to finish.
%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
  systemctl --quiet disable --now %{daemons} || :
fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi
