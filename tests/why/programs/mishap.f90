! mishap MODE: the ways in which the Fortran runtime ends a program.
program mishap
  implicit none
  character(16) :: mode
  real, allocatable :: grid(:)
  real, volatile :: small = 1e-30
  call get_command_argument(1, mode)
  select case (mode)
  case ('bounds')
    allocate(grid(3))
    grid(len_trim(mode)) = 1
  case ('allocate')
    allocate(grid(2_8**55))
  case ('underflow')
    print *, small * small
    stop
  case ('stop')
    error stop 5
  end select
end program
