! Swings a pendulum whose acceleration is a network, by the implicit midpoint rule. Each step is
! Newton's method, on the network's value and Jacobian. It links no widrow:
!
!   python export_force.py && cc -O2 -DFORCE_API= -c force.c && gfortran pendulum.f90 force.o
module forces
  use, intrinsic :: iso_c_binding, only: c_double, c_int
  implicit none
  interface
    pure subroutine force_value_and_jacobian(x, y, jacobian) bind(c)
      import
      real(c_double), intent(in) :: x(2)
      real(c_double), intent(out) :: y, jacobian(2)
    end subroutine
    integer(c_int) function force_self_test() bind(c)
      import
    end function
  end interface

contains

  pure subroutine physics(x, y, jacobian) bind(c)
    real(c_double), intent(in) :: x(2)
    real(c_double), intent(out) :: y, jacobian(2)
    y = -9.81_c_double*sin(x(1)) - 0.3_c_double*x(2)
    jacobian = [-9.81_c_double*cos(x(1)), -0.3_c_double]
  end subroutine

end module

program pendulum
  use forces
  implicit none
  real(c_double), parameter :: dt = 0.01_c_double
  real(c_double) :: learned(2) = [2, 0], exact(2) = [2, 0]
  integer :: step

  if (force_self_test() /= 0) error stop "force.c does not give the model's values"
  do step = 1, 500
    learned = advanced(learned, force_value_and_jacobian)
    exact = advanced(exact, physics)
  end do
  print "(a, f8.4, a, f8.4)", "after 5 s the angle is", learned(1), "; by the physics", exact(1)
  if (.not. norm2(learned - exact) < 0.02) error stop "the network has strayed from the physics"

contains

  !> Solves for the rate at the middle of the step.
  function advanced(state, force)
    real(c_double), intent(in) :: state(2)
    procedure(force_value_and_jacobian) :: force
    real(c_double) :: advanced(2), rate, acceleration, slopes(2)
    integer :: iteration
    rate = state(2)
    do iteration = 1, 3
      call force([state(1) + dt/2*rate, rate], acceleration, slopes)
      rate = rate - (rate - state(2) - dt/2*acceleration)/(1 - dt/2*(dt/2*slopes(1) + slopes(2)))
    end do
    advanced = [state(1) + dt*rate, 2*rate - state(2)]
  end function

end program
